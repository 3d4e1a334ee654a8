"""PROP-RL, the pipeline of the loop diuretics paper, and its ablation study."""

from titra_training.proprl.pipeline import learn

__all__ = ["learn"]
