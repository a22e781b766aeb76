"""What `transformers` and `vllm` share: a checkpoint, its adapter and its chat template."""

import logging
import textwrap
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field

from carepath.errors import (
    CallError,
    CarePathError,
    ContextOverflow,
    InputError,
    StopRun,
    first_line,
)
from carepath.models.base import CONTEXT_HINT, Generative, Workload
from carepath.models.local.sharing import Tenant
from carepath.models.weights import (
    ADAPTER_CONFIG,
    LOADING,
    download,
    local_folder,
    resolve_revision,
    saved_bytes,
)
from carepath.request import Request, Video

if TYPE_CHECKING:
    from carepath.models.local.chat import Chat

log = logging.getLogger("carepath")

SMALL_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
_SMALL_CONTEXT = 8192


class CannotLoad(InputError):
    """The fault may lie with one machine or GPU, so that another could still load the model."""


class EngineDied(StopRun):
    """This copy of the model will answer no more, though a new one may."""


class LocalModel(Generative):
    """Decodes greedily unless `temperature` is set. A checkpoint's own sampling defaults are not
    used, since the two engines would read them differently."""

    name: str = SMALL_MODEL
    """A name on the Hugging Face hub, or a checkpoint's folder."""
    max_tokens: int = Field(default=2048, ge=1)
    """The most tokens in a reply. The default model has 64."""
    top_k: int | None = Field(default=None, ge=1)
    """The number of likeliest tokens from which one is sampled."""
    repetition_penalty: float | None = Field(default=None, gt=0)
    """A value above 1 makes repeated tokens less likely."""
    chat_template_kwargs: dict[str, Any] = {}
    """Keys for the chat template, such as `enable_thinking`."""
    processor_kwargs: dict[str, Any] = {}
    """Keys for the processor, such as `max_pixels`, which decide the tokens of a picture."""
    adapter: str | None = None
    """A LoRA adapter, by hub name or folder."""
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    """The precision of the weights."""
    trust_remote_code: bool = False
    """Whether the checkpoint's own Python code may run."""

    accepts = frozenset({"image", "video"})

    def model_post_init(self, context: Any) -> None:
        if self.name == SMALL_MODEL:
            # Split into tiles, each picture costs 17 times as much.
            self.processor_kwargs = {"do_image_splitting": False} | self.processor_kwargs
            if "max_tokens" not in self.model_fields_set:
                self.max_tokens = 64

    @classmethod
    def adopt(cls, published: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        adopted = super().adopt(published, given)
        small = given.get("name", SMALL_MODEL) == SMALL_MODEL and "context_window" not in given
        if small and (adopted.get("max_tokens") or 0) >= _SMALL_CONTEXT:
            del adopted["max_tokens"]  # it would leave no room for any prompt
        return adopted

    def identity(self) -> dict[str, Any]:
        return super().identity() | self._revisions

    def tuned(self, settings: Mapping[str, Any]) -> Self:
        other = super().tuned(settings)
        if "chat_template_kwargs" in settings:
            vars(other)["chat"] = self.chat.with_template(other.chat_template_kwargs)
        return other

    def window(self) -> int | None:
        own = getattr(self.checkpoint_config.get_text_config(), "max_position_embeddings", None)
        return self.context_window or own

    @property
    def devices(self) -> frozenset[int]:
        """The GPUs that it goes to, if there are any."""
        return frozenset(range(self.gpus))

    def tenant(self) -> Tenant:
        saved = getattr(self.checkpoint_config.dtype, "itemsize", 2)
        loaded = 4 if self.dtype == "float32" else 2
        return Tenant(self.devices, saved_bytes(self.name, self.revision) * loaded // saved)

    def check(self, workload: Workload) -> None:
        if workload.most_pictures.pictures and not self.sees:
            raise InputError(self._blind)
        if Video.kind in workload.media and not self.takes_video:
            raise InputError(
                f"{self.name} takes no video in this back end. Set send_as=pictures, or choose a "
                "video model."
            )
        for key in self.chat.unused_template_keys:
            log.warning("The chat template of %s does not use %s.", self.name, key)

    def lacks_logprobs(self) -> str | None:
        """Why it cannot give its raw log-probabilities. A model without this method gives none."""
        return None

    def fetch(self) -> None:
        download(self.name, self.revision)
        if self.adapter:
            download(self.adapter, None)

    @cached_property
    def source(self) -> tuple[str, dict[str, Any]]:
        """What `from_pretrained` needs to load the very weights that `identity` names."""
        options: dict[str, Any] = {"trust_remote_code": self.trust_remote_code}
        revision = self._revisions["revision"]
        if folder := local_folder(self.name):
            return str(folder), options
        return self.name, options | {"revision": revision}

    @cached_property
    def adapter_folder(self) -> Path | None:
        return download(self.adapter, self._revisions["adapter_revision"]) if self.adapter else None

    @cached_property
    def checkpoint_config(self) -> Any:
        name, options = self.source
        with LOADING, loading(self.name):
            import transformers

            return transformers.AutoConfig.from_pretrained(name, **options)

    @property
    def is_hulumed(self) -> bool:
        return self.trust_remote_code and self.checkpoint_config.model_type.startswith("hulumed")

    @cached_property
    def sees(self) -> bool:
        config = self.checkpoint_config
        with LOADING, loading(self.name):
            from transformers import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING

            known = type(config) in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
        return known or hasattr(config, "vision_config") or self.is_hulumed

    @property
    def takes_video(self) -> bool:
        return not self.is_hulumed and self.chat.video_processor is not None

    @cached_property
    def chat(self) -> "Chat":
        (name, options), sees = self.source, self.sees
        with LOADING, loading(self.name):
            import transformers

            from carepath.models.local.chat import Chat

            if self.is_hulumed:
                from carepath.models.local.hulumed import HuluMedChat

                return HuluMedChat(name, options, self.chat_template_kwargs, self.processor_kwargs)
            reader: Any = transformers.AutoProcessor if sees else transformers.AutoTokenizer
            processor = reader.from_pretrained(name, **options)
            if sees and not (hasattr(processor, "tokenizer") and processor.chat_template):
                raise InputError(
                    f"{self.name} has no processor with a chat template, so pictures cannot be "
                    "placed in a conversation. Choose its instruction-tuned version in the "
                    "transformers format, or serve it and use model=openai."
                )
            return Chat(processor, self.chat_template_kwargs, self.processor_kwargs)

    def refuse_unseen(self, request: Request) -> None:
        if request.pictures and not self.sees:
            raise CallError(self._blind)

    def refuse_overflow(self, tokens: int, window: int | None) -> None:
        if window and tokens + self.max_tokens > window:
            hint = "Lower model.max_tokens." if self.max_tokens > tokens else CONTEXT_HINT
            raise ContextOverflow(
                f"{tokens:,} tokens and a reply of model.max_tokens={self.max_tokens} outgrow the "
                f"context of {window:,}. {hint}"
            )

    def refuse_overwritten(self) -> None:
        """A training job may save over a folder between the start of a run and its loading."""
        for key, name, config in self._checkpoints:
            folder = local_folder(name)
            if folder and resolve_revision(name, None, config=config) != self._revisions[key]:
                raise InputError(
                    f"{folder} changed while it was being loaded. Run on a copy that stays still."
                )

    @property
    def _checkpoints(self) -> list[tuple[str, str, str]]:
        adapter = [("adapter_revision", self.adapter, ADAPTER_CONFIG)] if self.adapter else []
        return [("revision", self.name, "config.json"), *adapter]

    @cached_property
    def _revisions(self) -> dict[str, str]:
        return {
            key: resolve_revision(name, self.revision if key == "revision" else None, config=config)
            for key, name, config in self._checkpoints
        }

    @property
    def _blind(self) -> str:
        return (
            f"{self.name} takes no images, and they are never dropped. "
            "Choose a vision model, or 'arms=[no_images]'."
        )


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Libraries report a bad checkpoint or setting by errors of every type."""
    try:
        yield
    except CarePathError:
        raise
    except Exception as error:
        if fault := _torchvision_fault(error):
            raise CannotLoad(f"{name} cannot be loaded: {fault}") from error
        if "trust_remote_code" in str(error):
            hint = "If you trust the code that comes with it, add model.trust_remote_code=true."
        elif "core initialization" in str(error):  # all that vLLM's own process passes on
            hint = (
                "vLLM's log above has the cause. If it lacked memory, free the GPUs, lower "
                "model.context_window, or raise model.tensor_parallel."
            )
        elif is_out_of_memory(error):
            hint = "Choose a smaller model or model.dtype, or more GPUs."
        elif isinstance(error, ImportError):
            hint = "Install or upgrade the library that it needs."
        else:
            hint = "Check that its files are whole, and the model.* settings."
        # Not the first line alone: a bad setting's reason comes after it.
        reason = textwrap.shorten(str(error), 400).rstrip(".") or type(error).__name__
        raise CannotLoad(f"{name} cannot be loaded ({reason}). {hint}") from error


def _torchvision_fault(error: BaseException) -> str | None:
    """One that cannot be imported lies deep under a complaint about some class of transformers."""
    cause: BaseException | None = error
    while cause:
        files = (frame.filename for frame in traceback.extract_tb(cause.__traceback__))
        if any(Path(file).parts[-2:] == ("torchvision", "__init__.py") for file in files):
            return (
                f"torchvision does not match the installed torch ({brief(cause)}). Install the two "
                "together, from one package index: pip install --force-reinstall torch torchvision"
            )
        cause = cause.__cause__ or cause.__context__
    if isinstance(error, ImportError | ValueError) and "torchvision" in str(error).lower():
        return (
            "its processor needs torchvision, which must match torch. "
            "Install the two together: pip install --upgrade torch torchvision"
        )
    return None


def brief(error: BaseException) -> str:
    """For the middle of a sentence. An error may quote a whole tensor."""
    return first_line(error)[:400].rstrip(".")


def is_out_of_memory(error: Exception) -> bool:
    """CUDA has a type for it; MPS and the CPU have only their words."""
    words = "out of memory", "can't allocate memory", "not enough memory"
    return isinstance(error, MemoryError) or any(word in str(error).lower() for word in words)


def wants_answer(request: Request) -> bool:
    """Whether the reply is the task's answer, and not a summary or an agent's move."""
    answer = request.purpose.kind == "answer"
    return answer and not request.tools and request.schema is None
