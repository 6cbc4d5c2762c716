"""One move of particle competition, straight from its equations."""

import numpy as np


def link_weights(weights, codes):
    """Dense weights with the team-mates' links written out. Each row sums to 1, or to 0 without links."""
    result = np.zeros(weights.shape)
    for node, row in enumerate(weights):
        breadth = row.sum() ** 2 / (row**2).sum() if row.any() else 0
        mates = (codes == codes[node]) & (codes >= 0) & (np.arange(len(codes)) != node)
        pull = min(mates.sum(), max(breadth, 1))
        if breadth:
            result[node] += breadth / (breadth + pull) * row / row.sum()
        if pull:
            result[node] += pull / (breadth + pull) * mates / mates.sum()
    return result


def pick_probabilities(links, domination, distances, p_greedy):
    """For a particle whose node has these `links`, given its team's column of each table."""
    greedy = links * domination / (1 + distances) ** 2
    return p_greedy * (greedy / greedy.sum() if greedy.any() else links) + (1 - p_greedy) * links


def visit(domination, distances, team, position, strength, node, delta_v):
    """Change both tables in place, and return the particle's new position, its strength, and its lead."""
    taken = np.minimum(domination[node], delta_v * strength / (domination.shape[1] - 1))
    taken[team] = 0
    domination[node] -= taken
    domination[node, team] += taken.sum()
    distances[node, team] = min(distances[node, team], distances[position, team] + 1)
    lead = domination[node, team] - np.delete(domination[node], team).max()
    return node if lead >= 0 else position, domination[node, team], lead
