"""Where a pretrained model's files are, and exactly which version they are."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from emotion.errors import EmotionError, require, some
from emotion.files import digest, file_digest, read_json

SETTINGS = ["config.json", "preprocessor_config.json"]
VOCABULARIES = ["tokenizer.json", "vocab.txt", "vocab.json", "spiece.model", "sentencepiece.bpe.model", "spm.model"]
TOKENIZER = [*VOCABULARIES, "merges.txt", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"]
WEIGHTS = [["model.safetensors", "model.safetensors.index.json", "model-*.safetensors"], ["pytorch_model.bin"]]


@dataclass(frozen=True)
class Checkpoint:
    name: str  # on the hub, or a folder
    wanted: str | None = None  # a revision
    tokenizer: bool = False

    @cached_property
    def is_local(self) -> bool:
        return Path(self.name).expanduser().is_dir()

    @cached_property
    def folder(self) -> Path:
        if self.is_local:
            folder = Path(self.name).expanduser().absolute()
            needs = f"config.json, {'a tokenizer, ' * self.tokenizer}and model.safetensors or pytorch_model.bin"
            require(self._is_whole(folder), f"{folder} needs {needs}.")
            return folder
        return self._download()

    @cached_property
    def revision(self) -> str:
        """The hub's commit, or a hash of a folder's files."""
        if not self.is_local:
            return self.folder.name
        revision = digest([(file.name, file_digest(file)) for file in self._files(self.folder)])
        require(self.wanted in (None, revision), f"The files in {self.folder} have changed since they were used.")
        return revision

    @property
    def identity(self) -> dict[str, str]:
        """A folder is known by its content alone, so that it can move."""
        return {"encoder": f"encoder-{self.revision[:12]}" if self.is_local else self.name, "revision": self.revision}

    def settings(self, file: str) -> dict[str, Any]:
        return read_json(self.folder / file) if (self.folder / file).is_file() else {}

    def copy_into(self, folder: Path) -> None:
        """A saved model carries an encoder that came from a folder; one from the hub can be fetched again."""
        if self.is_local:
            (target := folder / self.identity["encoder"]).mkdir(parents=True, exist_ok=True)
            for file in self._files(self.folder):
                shutil.copyfile(file, target / file.name)

    def load(self, architecture: str, needed: str = "", **overrides: Any) -> Any:
        """The transformers class of that name, refusing to start any weight under `needed` at random."""
        import transformers

        try:
            with _quiet(), torch.random.fork_rng(devices=[]):
                model, report = getattr(transformers, architecture).from_pretrained(
                    self.folder,
                    local_files_only=True,
                    trust_remote_code=False,
                    output_loading_info=True,
                    dtype=torch.float32,
                    **overrides,
                )
        except Exception as error:  # each file format fails in its own way
            raise EmotionError(f"Could not load {self.name}: {str(error).strip().splitlines()[0]}") from error
        unused = re.compile("masked_spec|pooler|mask_token")
        missing = sorted(key for key in report["missing_keys"] if key.startswith(needed) and not unused.search(key))
        require(not missing, f"{self.name} lacks the weights {some(missing, 2)}.")
        return model.eval().requires_grad_(False)

    def load_tokenizer(self) -> Any:
        from transformers import AutoTokenizer

        try:
            return AutoTokenizer.from_pretrained(self.folder, local_files_only=True, trust_remote_code=False)
        except Exception as error:
            raise EmotionError(f"Could not load {self.name}: {str(error).strip().splitlines()[0]}") from error

    def _download(self) -> Path:
        from huggingface_hub import snapshot_download

        def snapshot(weights: list[str], **settings: Any) -> Path:
            patterns = SETTINGS + TOKENIZER * self.tokenizer + weights
            return Path(str(snapshot_download(self.name, revision=self.wanted, allow_patterns=patterns, **settings)))

        cause = "it has no PyTorch weights"
        try:
            for local_files_only in (True, False):  # the network is asked only for what is not here
                for weights in WEIGHTS:
                    with suppress(OSError) if local_files_only else nullcontext():
                        if self._is_whole(folder := snapshot(weights, local_files_only=local_files_only)):
                            return folder
        except Exception as error:  # the hub's errors share no base class
            cause = type(error).__name__
        raise EmotionError(
            f"'{self.name}' is not a folder, and could not be downloaded from huggingface.co ({cause}). "
            "Check the name and the connection, or name a folder that holds the model."
        )

    def _files(self, folder: Path) -> list[Path]:
        weights = next((found for names in WEIGHTS if (found := [f for n in names for f in folder.glob(n)])), [])
        others = (folder / name for name in SETTINGS + TOKENIZER * self.tokenizer)
        return sorted([*weights, *filter(Path.is_file, others)])

    def _is_whole(self, folder: Path) -> bool:
        names, index = {file.name for file in self._files(folder)}, folder / "model.safetensors.index.json"
        if self.tokenizer and names.isdisjoint(VOCABULARIES):  # transformers would make an empty one, silently
            return False
        if index.is_file():
            return names >= {"config.json", *read_json(index)["weight_map"].values()}
        return "config.json" in names and bool(names & {"model.safetensors", "pytorch_model.bin"})


@contextmanager
def _quiet() -> Iterator[None]:
    """transformers would list every layer that we leave out on purpose."""
    from transformers.utils import logging

    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()
