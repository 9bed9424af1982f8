"""From a detector's cells to one box a ship, within one tile.

Functions that take `xp` are written once for NumPy and for torch, which traces them into the exported graph. Their
arrays may have more axes in front.
"""
