"""Every modelling choice of `AutoClassifier`. bench/ablation.py measures what each member and correction
earns.

None of them is needed to predict: a fitted model holds its own copies.
"""

from fewlabel.auto.members import Clusters, Diffusion, Kernel, Linear, Member, Trees

# ---- Members. Each has a name, the view that it learns from, and a prior weight relative to the others'.
# `weights_` adds up those whose names agree before the colon. The last four need a given graph.
MEMBERS: tuple[Member, ...] = (
    Linear("linear", ("columns", "terms", "rare flags"), 0.08, penalty=0.1),
    Kernel("kernel", ("fine",), 0.11, penalty=0.3),
    Trees("trees", ("columns", "topics", "rare flags"), 0.16, rounds=40, share_tried=0.4, floor=0.1),
    Clusters("clusters", ("components",), 0.08, label_weight=0.05, shrinkage=0.3, temperature=2, floor=0.1),
    Clusters(
        "coarse clusters", ("coarse",), 0.05, label_weight=0.25, shrinkage=0.3, temperature=2, floor=0.1
    ),
    Diffusion("graph: vote", ("fine",), 0.27, alpha=0.99, floor=None, lone_label_factor=3),
    Diffusion("graph: shares", ("fine",), 0.13, alpha=0.99, floor=0.1, nodes_per_label=200),
    Diffusion("coarse graph: vote", ("coarse",), 0.05, alpha=0.99, floor=None),
    Diffusion("coarse graph: shares", ("coarse",), 0.33, alpha=0.99, floor=0.1),
    Diffusion("given graph: vote", ("linked",), 0.3, alpha=0.99, floor=None),
    Diffusion("given graph: shares", ("linked",), 0.2, alpha=0.99, floor=0.1),
    Linear("given graph: linear", ("linked",), 0.3, penalty=1.0, supervised=False, uses_distances=True),
    Clusters(
        "given graph: clusters", ("linked",), 0.3, label_weight=0.25, shrinkage=0.3, temperature=2, floor=0.1
    ),
)

# ---- Features
MOST_NODES, MOST_SCORES = 100_000, 5_000_000  # further rows teach little; the second is nodes times classes
WORDS_FROM_WIDTH, WORDS_BELOW_FILL = 256, 0.1  # a wider and emptier matrix holds counts of words
COMMON_FLAGS = 100  # of one column; the others are rare, and only supervised members see them
FURTHEST = 10  # a value in shared units is held within this many half-ranges
MOST_WORDS, TOPICS, FEW_TOPICS = 2**15, 100, 30
WORDS_TO_A_COLUMN = 2  # this many words of text weigh as much as one numeric column
FINE_COMPONENTS, COARSE_COMPONENTS = (4, 50, 100), (1.5, 15, 50)  # for each class, at least, and at most
WHITENING = 0.5  # the power of their spreads by which the fine view's components are divided
SPHERICAL = 30  # from this many components on, a row's direction says more than its length
MOST_RANKED = 100  # up to this many numeric columns, the coarse view is of their ranks
NEIGHBORS, NEIGHBOR_DECAY = 15, 3
ONE_WAY = 0.05  # the weight of a link that is not returned
REMOTE = 3  # a link is cut beyond this many radii
LINK_ALPHA = 0.8  # how far the components are smoothed over a given graph

# ---- Stacking: what moves the members' prior weights before any label is tested
LABELS_FOR_SUPERVISED, SUPERVISED_POWER = (
    5,
    0.5,
)  # their weight goes as a power of the labels a class over this
USUAL_CORRELATION, CORRELATION_POWER = 0.7, 3  # of the other members' scores with theirs
SIZE_MEMBER = "graph: shares"  # whose scores suit classes of any size
CLOUD_MEMBER, CLOUD_POWER = "clusters", 1.3  # which gains where that member's scores are flat

# ---- Stacking: the priors' centres and spreads. Log weights are normal; so is logit(noise / its limit).
WEIGHT_SPREAD = 1.5
TOTAL_WEIGHT, TOTAL_WEIGHT_SPREAD = 1.08, 0.5
WITH_CLASSES, WITH_LABELS, ENOUGH_LABELS = 0.45, 0.15, 25  # it grows as powers of classes and labels a class
NOISE, NOISE_SPREAD = 0.13, 2.3
NOISE_MARGIN = 0.3  # noise < 1/2 - this / classes, or labels that mean nothing would pass for noisy ones
OFFSET_SPREAD, OFFSET_FREEDOM = 1.3, 3  # Student's t, as classes are either alike in size or far from it
UNEVEN_ODDS = 0.37  # that the classes differ in size
QUOTA_ODDS = 0.2  # that the user set out to label equally many rows of each
PRIOR_ROWS = 1000  # known class shares count as this many rows

# ---- Class sizes
CUT_WEIGHT = 2.0  # the most that SIZE_MEMBER gains if the stack cuts through clusters
CLEANER_CUT, CLEAN_CUT = (
    1.5,
    0.01,
)  # its own cut is always somewhat the smaller; below the second, all are alike
LEAST_SHARE = 0.7  # of the rows that a rare class is expected to have, it is given at least this many
TOSS_UP = 0.505  # its share of the probability on a row that it takes so

# ---- Wrong labels
PAIR_CHANCE, PAIR_SLACK = 0.2, 2  # a pair's count is ignored if it is this likely; labels taken off it
PAIR_CONFUSION = 0.05  # where the stack confuses two classes, people do at least this share as often
MOST_OF_PAIR, MOST_OF_CLASS = 0.4, 0.6  # rates of mistakes
SURROUNDINGS = 0.5  # among equal rows, the held-out opinion counts as at least this many labels
CHANCE_CLASHES, MOST_CLASHES = 1, 0.8  # added to those expected among them; and the highest ratio to those

# ---- Refinement
METRIC_RIDGE = 0.01  # of the mean variance within classes
IDLE_DIRECTION = 0.1  # the squared weight of a direction along which the classes do not differ; at most 1.1
REFINE_ALPHA, REFINE_WEIGHT, REFINE_FLOOR = 0.9, 2.6, 0.02
OVERLAP = 1 / 3  # of a label's held-out opinion, this much only repeats that of its surroundings

# ---- Estimates
MENDED_NOISE = 1.0  # logit(accuracy) gains this times the noise, as scattered wrong labels are outvoted
USUAL_AGREEMENT, AGREEMENT_WEIGHT = 0.87, 0.65  # of the members, with 50 components and with 10 labels
AGREEMENT_EASE = 0.3  # the odds of agreeing by accident go as this power of 1 / components
MODEL_SPREAD = 0.27  # of logit(accuracy), for what the posterior cannot see: that its model is not the truth
UNREACHED_TRUST, USUAL_GAP = (
    (1e-3, 0.8),
    0.9,
)  # its range; it falls beyond this quantile of gaps to the labels
TRUSTED_SPAN, LEAST_TRUST = 2.0, 1e-6  # of a new row, in radii; even the remotest keeps its likeliest class
