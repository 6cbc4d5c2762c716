"""Learning from labels of which some are wrong."""

from fewlabel.particles._competition import ParticleCompetition

__all__ = ["ParticleCompetition"]
