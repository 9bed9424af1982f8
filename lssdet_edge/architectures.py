"""The networks that can be trained, and their switches. It imports nothing, so that any layer can read it."""

TASK_OF = {
    "lssdet-edge": "detect",
    "lssdet": "detect",
    "dscnn-slim": "segment",
    "dscnn": "segment",
    "unet": "segment",
}
# A shipped model's name stands for its architecture.
ALIASES = {"sonar-object": "dscnn-slim", "sonar-small": "dscnn-slim", "sonar-wreck": "dscnn-slim"}

TILE_MULTIPLE = 32  # the coarsest stride of any of them

REFINER = "refiner"  # either detector's second network, which is trained after it

PREPROCESSING = ("gaussian", "enhancement")
# What each can go without.
SWITCHES = {
    "lssdet-edge": ("block16", "block32", "wide-head"),
    "lssdet": ("csat", "l-pafpn", "focus"),
    "dscnn-slim": PREPROCESSING,
    "dscnn": PREPROCESSING,
    "unet": PREPROCESSING,
}
# DS-CNN's choices, with the paper's own first.
OPTIONS = {"pooling": ("ms", "max", "mean"), "convolution": ("separable", "dilated", "plain")}
