"""The numbers by which a detector's cells become boxes, for NumPy, the exported graph and the CUDA kernels."""

# Suppression
DUPLICATE_IOU = 0.5  # from which a candidate belongs to a better one, its leader
VOTER_IOU = 0.6  # from which it also has a say in the leader's box
VOTER_SCORE = 0.5  # the share of the leader's score that it needs for that
SLACK = 1.5  # px added all round before boxes are compared: one pixel of error halves a tiny ship's plain IoU

# The refiner's view of a box
VIEW = 32  # px: the side that it is resampled to
CONTEXT = 1.4  # it covers so many times the box's sides,
MARGIN = 8.0  # and so many pixels more
# A view that would read more pixels than this along a side reads the means of blocks of 2, 4, 8... pixels instead.
# That bounds its cost, which an exported graph pays for every row of its output.
LATTICE = 96

# The refiner's answer
TYPICAL_LOG_SIDE = 3.5  # of a view, which is subtracted from what the network is told
UNIT = 0.1  # of a view's side, in which the network counts a shift
SMALLEST = 1.0  # px: a box that would get a shorter side stays as it was
