"""Names of models, features and corpora. Listing imports nothing; a look-up imports one module."""

from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any, NamedTuple

from emotion.errors import require, unknown


class Entry(NamedTuple):
    target: str  # "module:Class"
    summary: str


@dataclass
class Registry:
    kind: str
    entries: dict[str, Entry] = field(default_factory=dict)

    def register(self, name: str, target: str, summary: str = "") -> None:
        require(name not in self.entries, f"There is already a {self.kind} named '{name}'.")
        self.entries[name] = Entry(target, summary)

    def load(self, name: str) -> Any:
        if name not in self.entries:
            raise unknown(self.kind, name, self.entries)
        return resolve_name(self.entries[name].target)

    def name_of(self, provider: type) -> str:
        # Only entries that end in the class's name are imported: a package may re-export it.
        likely = (name for name, entry in self.entries.items() if entry.target.endswith(provider.__name__))
        return next(name for name in likely if self.load(name) is provider)


models = Registry("model")
features = Registry("feature")
corpora = Registry("corpus")

# fmt: off
models.register("speech_probe", "emotion.models.speech_probe:SpeechProbe", "On a pretrained encoder; the most accurate")
models.register("restcn_fda", "emotion.models.restcn_fda:ResTCNFDA", "Residual TCN with attention, on MFCCs")
models.register("fbank_cnn", "emotion.models.fbank_cnn:FbankCNN", "A small CNN on crops of a filter bank")
models.register("cnn_blstm_mda", "emotion.models.cnn_blstm_mda:CNNBLSTMMDA", "CNN and BLSTM, joined by attention")
models.register("fcn_lstm", "emotion.models.fcn_lstm:FCNLSTM", "A pretrained image trunk beside an LSTM")
models.register("bi_mgan", "emotion.models.bi_mgan:BiMGAN", "Converts between speech and articulation")

features.register("mfcc", "emotion.features.spectral:MFCC", "12 MFCCs a frame")
features.register("mfcc_stats", "emotion.features.spectral:MFCCStats", "5 statistics of 12 MFCCs")
features.register("mel", "emotion.features.spectral:Mel", "Log-mel bands a frame")
features.register("mel_deltas", "emotion.features.spectral:MelDeltas", "The same with first and second deltas")
features.register("mel_mfcc", "emotion.features.spectral:MelMFCC", "15 MFCCs and 25 bands a frame, with deltas")
features.register("spectrogram", "emotion.features.spectral:Spectrogram", "The log power spectrum")
features.register("speech_encoder", "emotion.features.speech_encoder:SpeechEncoder", "A pretrained encoder, pooled")
features.register("speech_frames", "emotion.features.speech_encoder:SpeechFrames", "The same, by frame")
features.register("ema_stats", "emotion.features.articulation:EMAStats", "Displacement and speed of each EMA sensor")
features.register("mapped_articulatory", "emotion.inference.mapped:MappedArticulatory", "From audio, by --converter")
features.register("mapped_acoustic", "emotion.inference.mapped:MappedAcoustic", "From EMA, by --converter")

# A path goes to the first reader that recognises it, so the general ones come last.
corpora.register("demo", "emotion.corpora.demo:Demo", "Synthetic speech, made on the spot")
corpora.register("emodb", "emotion.corpora.emodb:EmoDB", "Berlin EMO-DB, German; downloads")
corpora.register("ravdess", "emotion.corpora.ravdess:Ravdess", "RAVDESS speech, English; downloads")
corpora.register("stem_e2va", "emotion.corpora.stem_e2va:StemE2VA", "STEM-E2VA, Mandarin speech with EMA")
corpora.register("iemocap", "emotion.corpora.iemocap:Iemocap", "IEMOCAP, English dialogues; by licence")
corpora.register("casia", "emotion.corpora.casia:Casia", "CASIA, Mandarin; by licence")
corpora.register("manifest", "emotion.corpora.manifest:Manifest", "A table with one row per utterance")
corpora.register("folders", "emotion.corpora.folders:Folders", "A folder with one sub-folder per label")
# fmt: on
