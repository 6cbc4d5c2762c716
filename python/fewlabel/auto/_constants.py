"""Every modelling choice of `AutoClassifier`. bench/ablation.py measures what each member and correction
earns.

None of them is needed to predict: a fitted model holds its own copies.
"""

from fewlabel.auto.members import (
    Clusters,
    Diffusion,
    Kernel,
    Linear,
    Member,
    NamedRidge,
    Names,
    Process,
    Trees,
)

# ---- Members. `weights_` adds up those whose names agree before the colon. The last four need a given graph.
MEMBERS: tuple[Member, ...] = (
    Linear("linear", ("columns", "centred", "terms", "rare flags"), penalty=0.1),
    Kernel("kernel", ("fine",), penalty=0.3),
    Trees("trees", ("columns", "centred", "topics", "rare flags"), rounds=40, share_tried=0.4, floor=0.1),
    Process("process", ("columns", "components")),
    Clusters("clusters", ("components",), label_weight=0.05),
    Clusters("coarse clusters", ("coarse",), label_weight=0.25),
    Diffusion("graph: vote", ("fine",), alpha=0.99, floor=None),
    Diffusion("graph: shares", ("fine",), alpha=0.99, floor=0.1),
    Diffusion("coarse graph: vote", ("coarse",), alpha=0.99, floor=None),
    Diffusion("coarse graph: shares", ("coarse",), alpha=0.99, floor=0.1),
    Names("names", (), prior=5, boost=300),
    NamedRidge("named ridge", ("fine",), prior=5, penalty=0.3),
    Diffusion("given graph: vote", ("linked",), alpha=0.99, floor=None),
    Diffusion("given graph: shares", ("linked",), alpha=0.99, floor=0.1),
    Linear("given graph: linear", ("linked",), penalty=1.0, supervised=False, uses_distances=True),
    Clusters("given graph: clusters", ("linked",), label_weight=0.25),
)

# ---- Features
MOST_NODES, MOST_SCORES = 100_000, 5_000_000  # further rows teach little; the second is nodes times classes
# With so many columns of categories, and no more of numbers, fewer nodes do as well: see bench/nodes.py.
MANY_CATEGORIES, MOST_NODES_OF_CATEGORIES = 5, 8000
LEAK_RATIO, LEAK_CHANCE = 0.05, 0.01  # a column is set aside if so much less often filled without a label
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
LANDMARKS = 2000  # nodes among which the labels' coverage is judged
LINK_ALPHA = 0.8  # how far the components are smoothed over a given graph

# ---- Class names and vectors; `bench/encoders.py constants` varies these
NAME_ALPHA, NAME_ROUNDS = 0.5, 5  # of smoothing; and of moving each class's centre to its rows
NAME_SHARPNESS, NAME_DRIFT = 2, 0.7  # the factor on the scores in that softmax, and the centres' share
NAME_POOL, LEAST_NAME_POOL = 0.5, 0.05  # the names' own probabilities' share, if no label can be tested
VECTORS_ERROR = 0.35  # widens the interval, in logits, as the networks were not trained on embeddings
# Without labels; `bench/encoders.py names` derives the first three.
NAME_CONFIDENCE = 4.68, -1.04, -3.34  # from the scores' figures to the log of the factor on them
NAME_CONFIDENCE_SPREAD = 0.56  # its standard error
NAME_INTERVAL = 1.64  # half the width of the accuracy's interval, in logits
NAME_PRIOR_LABELS = 2  # for each class: as many labels weigh as much as the names, in a new class's share

# ---- Near-copies: the quantile of the unlabelled rows' distances to a label, and the labels' share below it
COPY_QUANTILE, LEAST_COPIES = 0.1, 0.5
COPY_SPREAD = 0.25  # of the usual distance between two labels, which a copy's is below

# ---- Refinement
METRIC_RIDGE = 0.01  # of the mean variance within classes
IDLE_DIRECTION = 0.1  # the squared weight of a direction along which the classes do not differ; at most 1.1
REFINE_ALPHA, REFINE_FLOOR = 0.9, 0.02

# ---- Wrong labels that name one class for one other
PAIR_CHANCE, PAIR_SLACK = 0.2, 2  # a pair's count is ignored if it is this likely; labels taken off it
MOST_OF_PAIR, MOST_OF_CLASS = 0.4, 0.6  # rates of mistakes

# ---- Coverage and trust
BLANK_LABELS = 5  # with fewer on blank rows, those rows are unreached
COVERAGE_ALPHAS = 0.9, 0.99
SCANNED, VOID_RATIO = 600, 3  # leaves of the tree of clusters; a void has so many times too few labels
UNREACHED = 0.85  # the trust below which a row is marked

# ---- New rows
TRUSTED_SPAN, LEAST_TRUST = 2.0, 1e-6  # in radii; even the remotest row keeps its likeliest class
NEW_DECAY, NEW_ONE_WAY = 2, 0.1  # as for a graph's links
LEAST_WEIGHT = 0.03  # a member with less of the vote speaks only through a row's neighbours
RARELY_WORDLESS, WORDLESS_TRUST = 0.01, 0.4  # if so few texts have no known word, a new one may well be junk

# ---- The interval reaches at least as low as a random check of so many rows for each label would
CHECKS_TO_A_LABEL = 2
CAUTIONED_CHECKS, FEWEST_CHECKS = 0.1, 10  # the same if they do not stand for the rows; and in all

# ---- Cautions: the z-scores at which each is raised, and a share of the unlabelled rows
COVERAGE_Z, SHARES_Z, EASY_Z, MANY_UNREACHED = 2.0, 3.0, 3.0, 0.05
SKILL_Z, ENOUGH_TESTS = (1.5, 2.5), 25  # of all members together, and of the best; labels that can show skill

# ---- The decision: the largest probability over the class's share to this power. See `Tilt` for the decay.
RARITY_POWER, RARITY_DECAY = 0.29, 2.0
