"""The approximate information state (Subramanian and others, 2021): a GRU's summary of a stay."""

from titra.arrays import Floats
from titra.encoder import Encoder
from titra_training.checkpoints import Checkpoints
from titra_training.inputs import Inputs
from titra_training.logged import Logged
from titra_training.options import Options
from titra_training.recurrent.fitting import PRESETS, search_encoders
from titra_training.splits import patient_split


def fit_encoder(logged: Logged, inputs: Inputs, options: Options) -> tuple[Encoder, Floats]:
    """An encoder for the tabular method, and its embedding of each decision."""
    parts = patient_split(logged, [0.85, 0.15], options.seed)
    training, validation = (logged.take(part) if len(part) else logged for part in parts)
    settings, featuriser = PRESETS[options.preset], inputs.featuriser
    found = search_encoders(training, validation, featuriser, settings, options.seed, Checkpoints())
    return found.best.encoder, found.best.embed(featuriser, logged)
