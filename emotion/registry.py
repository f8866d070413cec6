"""Names of models, features and corpora, built in or from plugins. Listing imports nothing; a look-up one module."""

import re
import sys
from collections import defaultdict
from contextlib import suppress
from functools import cache, cached_property
from importlib.metadata import distributions
from pkgutil import resolve_name
from typing import Any, NamedTuple

from emotion.errors import EmotionError, require, unknown

BUILT_IN = "emotion"
DEFINED_IN_PLACE = "a notebook or script"


class Entry(NamedTuple):
    target: str  # "module:Class"
    summary: str
    package: str  # what pip calls its provider
    provider: type | None = None  # of a class that has no name to be imported by


class Registry:
    def __init__(self, kind: str, group: str, base: str) -> None:
        self.kind, self.group, self.base = kind, group, base
        self.registered: dict[str, Entry] = {}

    def register(self, name: str, target: str, summary: str = "") -> None:
        """Add a class, given as "module:Class", under a name."""
        require(name not in self.registered, f"There is already a {self.kind} named '{name}'.")
        self.restore({name: Entry(target, summary, re.split("[.:]", target)[0])})

    def add(self, provider: type) -> str:
        """Add a class itself, as from a notebook's cell, in place of any earlier one of its name. Return that name."""
        known = self.name_of(provider)
        if known in self.entries:
            return known
        name = provider.__name__
        is_taken = any(entry.provider is None for entry in self.entries.get(name, []))
        require(not is_taken, f"There is already a {self.kind} named '{name}'.")
        self.restore({name: Entry(f"{provider.__module__}:{provider.__qualname__}", "", DEFINED_IN_PLACE, provider)})
        return name

    def portable_entries(self) -> dict[str, Entry]:
        """Return what this program has registered, with the classes that another process could not import."""
        entries = {name: entry for name, entry in self.registered.items() if entry.package != BUILT_IN}
        in_main = [name for name, entry in entries.items() if entry.package == "__main__"]
        return entries | {name: entries[name]._replace(provider=self.load(name)) for name in in_main}

    def restore(self, entries: dict[str, Entry]) -> None:
        """Take entries as they are, such as those that a worker's parent has registered."""
        self.registered |= entries
        vars(self).pop("entries", None)

    @cached_property
    def entries(self) -> dict[str, list[Entry]]:
        """The providers of each name."""
        entries = {name: [entry] for name, entry in self.registered.items()}
        for (name, _), entry in sorted(_entry_points()[self.group].items()):
            entries.setdefault(name, []).append(entry)
        return entries

    def load(self, name: str, package: str = BUILT_IN) -> Any:
        """Import the class of that name. `package` is what a saved model says provided it."""
        if name not in self.entries:
            define = f"Define it again, and call emotion.registry.{self.group.split('.')[1]}.add({name})."
            require(package != DEFINED_IN_PLACE, f"The {self.kind} '{name}' comes from {package}. {define}")
            require(package == BUILT_IN, f"The {self.kind} '{name}' comes from the package {package}. Install it.")
            raise unknown(self.kind, name, self.entries)
        entry, *others = self.entries[name]
        providers = " and ".join(provider.package for provider in self.entries[name])
        require(not others, f"The {self.kind} '{name}' is provided by both {providers}. Uninstall one.")
        return self.resolve(name, entry)

    def resolve(self, name: str, entry: Entry) -> Any:
        try:
            provider = entry.provider or resolve_name(entry.target)
            require(
                isinstance(provider, type) and issubclass(provider, resolve_name(self.base)),
                f"it is not a subclass of emotion.{self.base.partition(':')[2]}",
            )
        except (Exception, SystemExit) as error:
            if entry.package == BUILT_IN:
                raise
            raise EmotionError(f"The {self.kind} '{name}' from {entry.package} is broken: {error!r}") from error
        return provider

    def name_of(self, provider: type) -> str:
        """Find the name that a class is registered under, or else give the class's own."""
        for name, entries in self.entries.items():
            for entry in entries:
                module, _, attribute = entry.target.partition(":")
                if (entry.provider or getattr(sys.modules.get(module), attribute, None)) is provider:
                    return name
        return f"{provider.__module__}:{provider.__qualname__}"

    def package_of(self, name: str) -> str:
        return self.entries[name][0].package

    def is_built_in(self, name: str) -> bool:
        return [entry.package for entry in self.entries.get(name, [])] == [BUILT_IN]


@cache
def _entry_points() -> dict[str, dict[tuple[str, str], Entry]]:
    """Find the entry points of each group. Packages are read one by one, so that a malformed one spoils no other."""
    found = defaultdict[str, dict[tuple[str, str], Entry]](dict)
    for package in distributions():
        with suppress(Exception):
            if "[emotion." in (package.read_text("entry_points.txt") or ""):
                for point in package.entry_points:
                    entry = Entry(point.value, package.metadata["Summary"] or "", package.name)
                    found[point.group].setdefault((point.name, package.name), entry)
    return found


models = Registry("model", "emotion.models", "emotion.models.base:Model")
features = Registry("feature", "emotion.features", "emotion.features.base:Feature")
corpora = Registry("corpus", "emotion.corpora", "emotion.corpora.base:Reader")

# fmt: off
models.register("speech_probe", "emotion.models.speech_probe:SpeechProbe", "On a pretrained encoder; the most accurate")
models.register("restcn_fda", "emotion.models.restcn_fda:ResTCNFDA", "Residual TCN with attention, on MFCCs")
models.register("fbank_cnn", "emotion.models.fbank_cnn:FbankCNN", "A small CNN on crops of a filter bank")
models.register("cnn_blstm_mda", "emotion.models.cnn_blstm_mda:CNNBLSTMMDA", "CNN and BLSTM, joined by attention")
models.register("fcn_lstm", "emotion.models.fcn_lstm:FCNLSTM", "A pretrained image trunk beside an LSTM")
models.register("lstm_mlp_fusion", "emotion.models.lstm_mlp_fusion:LSTMMLPFusion", "Fuses text, voice and face")
models.register("bi_mgan", "emotion.models.bi_mgan:BiMGAN", "Converts between speech and articulation")

features.register("mfcc", "emotion.features.spectral:MFCC", "12 MFCCs a frame")
features.register("mfcc_stats", "emotion.features.spectral:MFCCStats", "5 statistics of 12 MFCCs")
features.register("mel", "emotion.features.spectral:Mel", "Log-mel bands a frame")
features.register("mel_deltas", "emotion.features.spectral:MelDeltas", "The same with first and second deltas")
features.register("mel_mfcc", "emotion.features.spectral:MelMFCC", "15 MFCCs and 25 bands a frame, with deltas")
features.register("spectrogram", "emotion.features.spectral:Spectrogram", "The log power spectrum")
features.register("zcr", "emotion.features.acoustic:ZCR", "The zero-crossing rate a frame")
features.register("cqt", "emotion.features.acoustic:CQT", "The constant-Q transform")
features.register("lpc", "emotion.features.acoustic:LPC", "Linear prediction coefficients a frame")
features.register("speech_encoder", "emotion.features.speech_encoder:SpeechEncoder", "A pretrained encoder, pooled")
features.register("speech_frames", "emotion.features.speech_encoder:SpeechFrames", "The same, by frame")
features.register("text_encoder", "emotion.features.text:TextEncoder", "A pretrained text encoder's token states")
features.register("text_tokens", "emotion.features.text:TextTokens", "Its word embeddings, for fine-tuning")
features.register("face_embedding", "emotion.features.face:FaceEmbedding", "An image encoder on the face in a video")
features.register("openface", "emotion.features.openface:OpenFace", "OpenFace's CSV output")
features.register("given", "emotion.features.given:Given", "Computed elsewhere, from data.given")
features.register("ema_stats", "emotion.features.articulation:EMAStats", "Displacement and speed of each EMA sensor")
features.register("mapped_articulatory", "emotion.saving.mapped:MappedArticulatory", "From audio, by --converter")
features.register("mapped_acoustic", "emotion.saving.mapped:MappedAcoustic", "From EMA, by --converter")

# A path goes to the first reader that recognises it.
corpora.register("demo", "emotion.corpora.demo:Demo", "Synthetic speech, made on the spot")
corpora.register("emodb", "emotion.corpora.emodb:EmoDB", "Berlin EMO-DB, German; downloads")
corpora.register("ravdess", "emotion.corpora.ravdess:Ravdess", "RAVDESS speech, English; downloads")
corpora.register("crema_d", "emotion.corpora.crema_d:CremaD", "CREMA-D, English, 91 actors")
corpora.register("tess", "emotion.corpora.tess:Tess", "The Toronto Emotional Speech Set, English")
corpora.register("stem_e2va", "emotion.corpora.stem_e2va:StemE2VA", "STEM-E2VA, Mandarin speech with EMA")
corpora.register("iemocap", "emotion.corpora.iemocap:Iemocap", "IEMOCAP, English dialogues; by licence")
corpora.register("casia", "emotion.corpora.casia:Casia", "CASIA, Mandarin; by licence")
corpora.register("ch_sims", "emotion.corpora.ch_sims:ChSims", "CH-SIMS, Chinese video clips with sentiment")
corpora.register("mmsa", "emotion.corpora.mmsa:MMSA", "MMSA's pickles of CH-SIMS, CMU-MOSI and MOSEI")
corpora.register("manifest", "emotion.corpora.manifest:Manifest", "A table with one row per utterance")
corpora.register("folders", "emotion.corpora.folders:Folders", "A folder of recordings, with a sub-folder per label")
# fmt: on
