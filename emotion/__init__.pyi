from .audio import load_audio as load_audio
from .config import configure as configure
from .corpora import read_corpus as read_corpus
from .corpora.base import Reader as Reader
from .data.module import DataModule as DataModule
from .errors import EmotionError as EmotionError
from .evaluation.comparison import compare as compare
from .evaluation.transfer import evaluate as evaluate
from .extraction import extract as extract
from .features.base import Feature as Feature
from .features.inputs import Batch as Batch
from .inference.predictor import Predictor as Predictor
from .inference.predictor import load as load
from .inspection import inspect as inspect
from .models.base import Model as Model
from .models.base import Spec as Spec
from .models.base import frame_mask as frame_mask
from .models.base import frame_values as frame_values
from .models.base import masked_mean as masked_mean
from .models.multimodal import Multimodal as Multimodal
from .options import DataOptions as DataOptions
from .run import Run as Run
from .training.fit import fit as fit
from .utterance import Utterance as Utterance

__version__: str
