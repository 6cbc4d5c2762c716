"""Statistics that several learners share, each written once."""

from fewlabel._stats._calibration import Calibration, noisy_likelihoods, posterior_means, typical_lead
from fewlabel._stats._class_prior import match_shares, resolve_prior
from fewlabel._stats._far_rows import FADE, fade_far_rows, fit_distance
from fewlabel._stats._label_noise import list_label_issues, posterior_of_class
from fewlabel._stats._repeats import without_repeats
from fewlabel._stats._scaling import fit_centering, fit_scaling, rank_knots
from fewlabel._stats._selection import choose_rows, find_rows, margin_doubt, nearest_rows
from fewlabel._stats._word_prior import word_frequencies

__all__ = [
    "FADE",
    "Calibration",
    "choose_rows",
    "fade_far_rows",
    "find_rows",
    "fit_centering",
    "fit_distance",
    "fit_scaling",
    "list_label_issues",
    "margin_doubt",
    "match_shares",
    "nearest_rows",
    "noisy_likelihoods",
    "posterior_means",
    "posterior_of_class",
    "rank_knots",
    "resolve_prior",
    "typical_lead",
    "without_repeats",
    "word_frequencies",
]
