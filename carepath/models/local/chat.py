"""From messages to a model's own prompt. Both engines use this, so they send the same tokens."""

import io
import re
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from jinja2 import TemplateError
from PIL import Image, ImageOps

from carepath.answers import Form
from carepath.confidence.tokens import Step, Token, decoded
from carepath.errors import CallError
from carepath.models.video import ANY_PIXELS, metadata_of, with_pixel_budget
from carepath.request import Finish, Message, Part, Video
from imaging import Picture

_TRANSCRIPT = (
    "{{ bos_token or '' }}{% for message in messages %}"
    "{{ message['role'] | capitalize }}: {{ message['content'] }}\n\n{% endfor %}"
    "{% if add_generation_prompt %}Assistant:{% endif %}"
)
_SURROGATE = re.compile("[\ud800-\udfff]")


class Chat:
    """`processor` is a vision model's processor, or a text model's tokenizer."""

    placeholders: ClassVar[tuple[str, ...]] = ()
    """What the processor takes for a picture's place, beside its `image_token`."""

    def __init__(
        self,
        processor: Any,
        template_kwargs: Mapping[str, Any],
        processor_kwargs: Mapping[str, Any],
    ) -> None:
        if "image_seq_len" in processor_kwargs:  # SmolVLM's takes it in a call, and ignores it
            processor = copy(processor)
            processor.image_seq_len = processor_kwargs["image_seq_len"]
        self.processor = processor
        self.tokenizer = getattr(processor, "tokenizer", processor)
        self._sees = self.tokenizer is not processor
        processor.chat_template = processor.chat_template or _TRANSCRIPT
        self._set_template_kwargs(template_kwargs)
        self._processor_kwargs = _with_pixel_limits(processor, processor_kwargs)
        added = self.tokenizer.added_tokens_decoder.values()
        marks = {token.content for token in added if token.special}
        marks |= {getattr(processor, f"{kind}_token", None) or "" for kind in ("image", "video")}
        marks |= {*self.placeholders}
        rests = (f"{re.escape(m[0])}(?={re.escape(m[1:])})" for m in marks if len(m) > 1)
        self._control = re.compile("|".join(rests) or "(?!)")

    @property
    def video_processor(self) -> Any:
        return getattr(self.processor, "video_processor", None)

    @property
    def normalises_clips_as_pictures(self) -> bool:
        kinds = self.video_processor, self.processor.image_processor
        clips, pictures = (np.append(kind.image_mean, kind.image_std) for kind in kinds)
        return np.array_equal(clips, pictures)

    def video_kwargs(self, pixels: int = ANY_PIXELS) -> dict[str, Any]:
        """The processor's keys where there are clips, each of which may have this many pixels."""
        size, keys = dict(self.video_processor.size or {}), self._processor_kwargs
        if size.get("shortest_edge") and size.get("longest_edge"):
            keys = with_pixel_budget(keys, size["shortest_edge"], max(size["longest_edge"], pixels))
        uncapped = {"cap_pixels_per_frame": False}
        if not _takes(self.video_processor, "cap_pixels_per_frame"):
            uncapped = {}
        videos = uncapped | keys.get("videos_kwargs", {}) | {"do_sample_frames": False}
        return keys | {"videos_kwargs": videos}

    def with_template(self, template_kwargs: Mapping[str, Any]) -> Self:
        other = copy(self)
        other._set_template_kwargs(template_kwargs)
        return other

    def _set_template_kwargs(self, given: Mapping[str, Any]) -> None:
        template = str(self.processor.chat_template)
        self._template_kwargs = {k: v for k, v in given.items() if _names(template, k)}
        self.unused_template_keys = sorted(given.keys() - self._template_kwargs.keys())

    def text(self, messages: Sequence[Message], reply: str | None = None) -> str:
        """The prompt, with one placeholder for each picture or clip. `reply` finishes it."""
        try:
            return str(
                self.processor.apply_chat_template(
                    self._conversation(messages, reply),
                    add_generation_prompt=reply is None,
                    tokenize=False,
                    **self._template_kwargs,
                )
            )
        except TemplateError as error:
            raise CallError(f"the model's chat template refuses this request: {error}") from error

    def tokens(self, text: str) -> list[int]:
        return list(self.tokenizer(text, verbose=False, **self._start(text))["input_ids"])

    def decode(self, tokens: Sequence[int], finish: Finish) -> str:
        """A reply's text, without the token that ended it."""
        said = list(tokens[:-1] if finish == "stop" else tokens)
        return str(self.tokenizer.decode(said, skip_special_tokens=True))

    def spelt(self, steps: Sequence[Step], form: Form) -> list[Token]:
        """A reply's log-probabilities, by its tokens' texts."""
        return decoded(steps, lambda tokens: self.decode(tokens, "length"), form)

    def encode(self, messages: Sequence[Message], reply: str | None = None) -> Any:
        """What `generate` takes for this conversation."""
        if any(isinstance(part, Video) for message in messages for part in message.parts):
            if self.video_processor is None:
                raise CallError("the model takes no video. Set send_as=pictures.")
            # SmolVLM gives pictures and frames under one name, so that one overwrites the other.
            if "pixel_values" in self.video_processor.model_input_names:
                messages = [replace(m, parts=tuple(map(_as_clip, m.parts))) for m in messages]
        media = [part for message in messages for part in message.media]
        pictures = [part for part in media if isinstance(part, Picture)]
        videos = [part for part in media if isinstance(part, Video)]
        return self.inputs(self.text(messages, reply), pictures, videos)

    def inputs(
        self, text: str, pictures: Sequence[Picture], videos: Sequence[Video] = (), **options: Any
    ) -> Any:
        """Tensors for a batch of one, with each placeholder widened to its picture's tokens."""
        options |= self._start(text) | {"return_tensors": "pt"}
        if not (pictures or videos):
            return self.tokenizer(text, verbose=False, return_token_type_ids=False, **options)
        keys = self.video_kwargs() if videos else dict(self._processor_kwargs)
        if pictures:
            keys["images"] = [[opened(picture) for picture in pictures]]
        if videos:
            keys["videos"] = [list(map(frames_of, videos))]
            keys["videos_kwargs"]["video_metadata"] = [list(map(metadata_of, videos))]
        try:
            return self.processor(text=[text], **keys, **options)
        except (TypeError, ValueError) as error:
            raise CallError(f"the model's processor refuses these pictures: {error}") from error

    def picture_tokens(self, width: int, height: int) -> int:
        """What a picture of this shape takes in a prompt. 0 if the processor cannot tell."""
        if not (placeholder := getattr(self.processor, "image_token", None)):
            return 0
        blank = Image.new("RGB", (width, height))
        inputs = self.processor(text=[placeholder], images=[[blank]], **self._processor_kwargs)
        return len(inputs["input_ids"][0])

    def _start(self, text: str) -> dict[str, bool]:
        """As `apply_chat_template` has it, so that no prompt starts twice."""
        first = self.tokenizer.bos_token
        return {"add_special_tokens": self._sees and not (first and text.startswith(first))}

    def _conversation(self, messages: Sequence[Message], reply: str | None) -> list[dict[str, Any]]:
        if reply is not None:
            messages = [*messages, Message("assistant", (reply,))]
        return [{"role": message.role, "content": self._content(message)} for message in messages]

    def _content(self, message: Message) -> str | list[dict[str, Any]]:
        if not self._sees:
            return self._inert(message.text)
        content: list[dict[str, Any]] = []
        for part in message.parts:
            if isinstance(part, str):
                content.append({"type": "text", "text": self._inert(part)})
            elif isinstance(part, Video):
                content.append({"type": "video"})
            else:
                content += map(self._picture, part.as_pictures())
        return content

    def _picture(self, picture: Picture) -> dict[str, Any]:
        return {"type": "image"}

    def _inert(self, text: str) -> str:
        """A note that spells `<image>` or `<|im_end|>` stays text, by a zero-width space."""
        return self._control.sub("\\g<0>\u200b", _SURROGATE.sub("\ufffd", text))


def opened(picture: Picture) -> Image.Image:
    return ImageOps.exif_transpose(Image.open(io.BytesIO(picture.read()))).convert("RGB")


def frames_of(video: Video) -> Any:
    """Indexed [frame, row, column, colour]."""
    return np.stack([np.asarray(opened(frame)) for frame in video.frames])


def _as_clip(part: Part) -> Part:
    return Video((part,)) if isinstance(part, Picture) else part


def _takes(processor: Any, key: str) -> bool:
    return key in getattr(getattr(processor, "valid_kwargs", None), "__annotations__", {})


def _with_pixel_limits(processor: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    """Qwen's `min_pixels` and `max_pixels` as `size`: transformers is dropping them from calls."""
    pictures, settings = getattr(processor, "image_processor", None), dict(given)
    for key, edge in (("min_pixels", "shortest_edge"), ("max_pixels", "longest_edge")):
        if pictures and _takes(pictures, key) and key in settings:
            settings["size"] = dict(settings.get("size", pictures.size)) | {edge: settings.pop(key)}
    return settings


def _names(template: str, key: str) -> bool:
    return re.search(rf"\b{re.escape(key)}\b", template) is not None
