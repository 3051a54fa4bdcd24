"""The one training recipe, which every design gets."""

STEPS = 400
BATCH = 64
LEARNING_RATE = 0.01
WARMUP_STEPS = 20
WEIGHT_DECAY = 0.01
MAX_GRADIENT_NORM = 1.0
CURVE_POINTS = 8

GRADED_SEEDS = (0, 1, 2)
# Experiments and searches take seeds from here up, so that no design is chosen for its luck.
FIRST_FREE_SEED = 100

WORDING = (
    f"AdamW with weight decay {WEIGHT_DECAY}, for {STEPS} steps of batch {BATCH}, drawn at random "
    f"from the training rows. The learning rate rises to {LEARNING_RATE} over {WARMUP_STEPS} "
    f"steps, then falls to 0 on a cosine. The gradient's norm is clipped to {MAX_GRADIENT_NORM}. "
    "Weights start as PyTorch draws them, and are float32. The last step's weights are tested, "
    "in eval mode."
)
