"""Where a pretrained model's files are, and exactly which version they are."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock

from emotion.devices.seeds import own_random_numbers
from emotion.errors import EmotionError, require, some
from emotion.pretrained.hub import limit_hub_timeout
from emotion.runtime.progress import notify
from emotion.storage.files import digest, file_digest, read_json
from emotion.storage.outputs import writing

PREPROCESSORS = ["preprocessor_config.json", "processor_config.json"]
SETTINGS = ["config.json", *PREPROCESSORS]
VOCABULARIES = ["tokenizer.json", "vocab.txt", "vocab.json", "spiece.model", "sentencepiece.bpe.model", "spm.model"]
TOKENIZER = [*VOCABULARIES, "merges.txt", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"]
WEIGHTS = [["model.safetensors", "model.safetensors.index.json", "model-*.safetensors"], ["pytorch_model.bin"]]


@dataclass(frozen=True)
class Checkpoint:
    name: str  # on the hub, or a folder
    wanted: str | None = None  # a revision
    needs_tokenizer: bool = False

    @cached_property
    def is_local(self) -> bool:
        return Path(self.name).expanduser().is_dir()

    @cached_property
    def folder(self) -> Path:
        if self.is_local:
            folder = Path(self.name).expanduser().absolute()
            needs = "config.json, a tokenizer," if self.needs_tokenizer else "config.json,"
            require(self._is_whole(folder), f"{folder} needs {needs} and model.safetensors or pytorch_model.bin.")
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
        """The name and revision. A folder is known by its content alone, so that it can move."""
        return {"encoder": f"encoder-{self.revision[:12]}" if self.is_local else self.name, "revision": self.revision}

    def settings(self, file: str) -> dict[str, Any]:
        return read_json(self.folder / file) if (self.folder / file).is_file() else {}

    @cached_property
    def preprocessor(self) -> dict[str, Any]:
        """How the model's makers scale its input."""
        if not self.is_local and not any((self.folder / name).is_file() for name in PREPROCESSORS):
            self._download_preprocessor()
        combined = self.settings("processor_config.json")
        found = combined.get("image_processor") or combined.get("feature_extractor")
        found = found or self.settings("preprocessor_config.json") or combined
        if not found:
            notify(f"{self.name} has no preprocessor_config.json, so its input is scaled by transformers' defaults.")
        return found

    def _download_preprocessor(self) -> None:
        """Complete a copy that another program downloaded without it."""
        from huggingface_hub import hf_hub_download
        from huggingface_hub.errors import RemoteEntryNotFoundError

        limit_hub_timeout()
        for name in PREPROCESSORS:
            try:
                hf_hub_download(self.name, name, revision=self.revision)
                return
            except RemoteEntryNotFoundError:
                continue
            except Exception as error:  # the hub's errors share no base class
                cause = f"could not be downloaded ({type(error).__name__})"
                raise EmotionError(f"The copy of {self.name} on this machine lacks {name}, which {cause}.") from error

    def carry(self, folder: Path, shared: Path) -> None:
        """Put an encoder that came from a folder into a saved model. One from the hub can be fetched again.

        Its files are stored once, in `shared`, and each model has hard links to them, so that it can move alone.
        """
        if not self.is_local:
            return
        name = self.identity["encoder"]
        (folder / name).mkdir(parents=True, exist_ok=True)
        with FileLock(shared.parent / ".locks" / shared.name):
            for file in self._files(self.folder):
                stored, carried = shared / name / file.name, folder / name / file.name
                if not stored.is_file() or file_digest(stored) != file_digest(file):
                    with writing(stored) as draft:
                        shutil.copyfile(file, draft)
                if not carried.exists():
                    _link_or_copy(stored, carried)

    def load(self, architecture: str, needed: str = "", **overrides: Any) -> Any:
        """Load the transformers class of that name, and refuse to start any weight under `needed` at random."""
        import transformers

        try:
            with _quiet(), own_random_numbers():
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
        """Find the files on this machine, and ask the network only if they are not here."""
        for weights in WEIGHTS:
            with suppress(Exception):
                folder = self._snapshot(weights, local_files_only=True)
                if self._is_whole(folder):
                    return folder
        cause = "it has no PyTorch weights"
        try:
            for weights in WEIGHTS:
                folder = self._snapshot(weights, local_files_only=False)
                if self._is_whole(folder):
                    return folder
        except Exception as error:  # the hub's errors share no base class
            cause = type(error).__name__
        raise EmotionError(
            f"'{self.name}' is not a folder, and could not be downloaded from huggingface.co ({cause}). "
            "Check the name and the connection, or name a folder that holds the model."
        )

    def _snapshot(self, weights: list[str], local_files_only: bool) -> Path:
        from huggingface_hub import snapshot_download

        limit_hub_timeout()
        patterns = [*self._small_files(), *weights]
        found = snapshot_download(
            self.name, revision=self.wanted, allow_patterns=patterns, local_files_only=local_files_only
        )
        return Path(str(found))

    def _small_files(self) -> list[str]:
        return [*SETTINGS, *TOKENIZER] if self.needs_tokenizer else SETTINGS

    def _files(self, folder: Path) -> list[Path]:
        by_format = ([file for pattern in patterns for file in folder.glob(pattern)] for patterns in WEIGHTS)
        weights = next(filter(None, by_format), [])
        others = (folder / name for name in self._small_files())
        return sorted([*weights, *filter(Path.is_file, others)])

    def _is_whole(self, folder: Path) -> bool:
        names = {file.name for file in self._files(folder)}
        if self.needs_tokenizer and names.isdisjoint(VOCABULARIES):  # transformers would make an empty one, silently
            return False
        index = folder / "model.safetensors.index.json"
        if index.is_file():
            return names >= {"config.json", *read_json(index)["weight_map"].values()}
        return "config.json" in names and bool(names & {"model.safetensors", "pytorch_model.bin"})


def _link_or_copy(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:  # some file systems have no hard links
        shutil.copyfile(source, target)


@contextmanager
def _quiet() -> Iterator[None]:
    """Silence transformers, which would list every layer that we leave out on purpose."""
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
