"""A model in process on vLLM's async engine, so that every patient and arm feeds one batch."""

import asyncio
import atexit
import itertools
import json
import logging
import multiprocessing
import os
import re
import threading
from collections.abc import Hashable, Iterator, Mapping, Set
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from pydantic import Field, PrivateAttr, field_validator

from carepath._util.extras import require
from carepath._util.wording import count, some
from carepath.answers import Form, write_answer
from carepath.confidence.tokens import ALTERNATIVES, wants_logprobs
from carepath.errors import CallError, ContextOverflow, InputError, TransientError
from carepath.models.base import CONTEXT_HINT, Cache, Workload
from carepath.models.local.base import EngineDied, LocalModel, brief, loading, wants_answer
from carepath.models.local.sharing import Tenant, spare_bytes
from carepath.models.replicas import Replicas
from carepath.models.video import metadata_of
from carepath.models.weights import ADAPTER_CONFIG, LOADING
from carepath.request import Finish, Reply, Request, Usage, Video
from imaging import Picture

log = logging.getLogger("carepath")

_ENVIRONMENT = {
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_LOGGING_LEVEL": "WARNING",
    # A guard for public servers, which would refuse three whole sequences as clips.
    "VLLM_MAX_MEDIA_PREPROCESSING_BYTES": "0",
    # A forked engine would inherit our threads' locks and the run folder's.
    "VLLM_WORKER_MULTIPROC_METHOD": "spawn",
}
_OUR_ARGUMENTS = {
    "model": "name",
    "revision": "revision",
    "dtype": "dtype",
    "max_model_len": "context_window",
    "tensor_parallel_size": "tensor_parallel",
    "data_parallel_size": "data_parallel",
    "mm_processor_kwargs": "processor_kwargs",
    "limit_mm_per_prompt": "max_images",
}
_MEMORY_ARGUMENTS = {"gpu_memory_utilization", "kv_cache_memory_bytes"}
_LORA_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)
_WHATEVER_FITS = -1
_ANY_NUMBER = 999  # vLLM's own limit on a request's pictures
_STRIP = 1024, 8  # costs the most where pictures are cut into tiles by shape
_PATCH = 32  # pixels: a processor may round a frame's side up by nearly this
_PICTURE_CACHE_GB = 4  # for each replica. vLLM's default is as much for all together.
_PREPARED_AT_ONCE = 8  # requests whose decoded pictures wait for vLLM's one processor


class VLLM(LocalModel):
    tensor_parallel: int = Field(default=1, ge=1)
    """The GPUs for each replica."""
    data_parallel: int = Field(default=1, ge=1)
    """The number of replicas on this node."""
    gpu_memory: float | None = Field(default=None, gt=0, le=1)
    """The share of each GPU's memory that the model takes."""
    device_ids: list[int] | None = None
    """Which GPUs it uses, as in `[2,3]`. By default it takes the first ones."""
    max_images: int | None = Field(default=None, ge=0)
    """The most pictures in a request: by default 999 or what an arm needs, and 0 in a run without
    pictures, which saves the vision encoder's memory."""
    constrain: bool = False
    """Whether a choice must be answered by a bare answer line, with no room for reasoning."""
    engine_args: dict[str, Any] = {}
    """Any other arguments of vLLM's engine, such as `kv_cache_dtype`."""

    may_change = LocalModel.may_change | {
        *("tensor_parallel", "data_parallel", "gpu_memory", "device_ids", "max_images"),
    }

    _engine: Any = PrivateAttr(default=None)
    _loading: Future[Any] | None = PrivateAttr(default=None)
    _lora: Any = PrivateAttr(default=None)
    _replicas: Replicas[int] = PrivateAttr(default_factory=lambda: Replicas([0]))
    _numbers: Iterator[int] = PrivateAttr(default_factory=itertools.count)
    _preparing: asyncio.Semaphore = PrivateAttr(default_factory=asyncio.Semaphore)
    _processed: dict[str, set[str]] = PrivateAttr(default_factory=dict)
    """By patient, the pictures that vLLM has been given."""
    _weighed: tuple[int, int] = PrivateAttr(default=(12, 1))
    """The bytes and the pixels of processed pictures. It starts from three floats a pixel."""

    @field_validator("engine_args")
    @classmethod
    def _no_second_spelling(cls, arguments: dict[str, Any]) -> dict[str, Any]:
        for theirs, ours in _OUR_ARGUMENTS.items():
            if theirs in arguments:
                raise ValueError(f"{theirs} is set through model.{ours}.")
        if "hf_token" in arguments:
            raise ValueError("a token would be stored with the run. Set HF_TOKEN instead.")
        return arguments

    @property
    def default_concurrency(self) -> int:
        return 256 * self.data_parallel

    @property
    def gpus(self) -> int:
        return self.tensor_parallel * self.data_parallel

    @property
    def devices(self) -> frozenset[int]:
        return frozenset(self.device_ids or self.engine_args.get("device_ids") or super().devices)

    def tenant(self) -> Tenant:
        whole = super().tenant()
        return whole._replace(weights=whole.weights // self.tensor_parallel)

    @property
    def takes_video(self) -> bool:
        return super().takes_video and self.checkpoint_config.model_type != "smolvlm"

    def check(self, workload: Workload) -> None:
        require("vllm", {"vllm": "vllm"})
        if self.is_hulumed:
            raise InputError(f"vLLM cannot run {self.name}. Use model=transformers.")
        super().check(workload)
        most = workload.planned_pictures
        if self.max_images is not None and most.pictures > self.max_images:
            raise InputError(
                f"Task {most.task} of {most.episode} has {most.pictures} pictures, over "
                f"model.max_images={self.max_images}. Raise it, or set max_pictures=N."
            )

    def lacks_logprobs(self) -> str | None:
        if self.constrain:
            return "with model.constrain, vLLM gives them only among the tokens that it allows"
        raw = self.engine_args.get("logprobs_mode", "raw_logprobs") == "raw_logprobs"
        return None if raw else "model.engine_args.logprobs_mode changes them"

    def engine_arguments(self, workload: Workload) -> dict[str, Any]:
        name, source = self.source
        arguments = source | {
            "model": name,
            "tokenizer_revision": source.get("revision"),
            "dtype": self.dtype,
            "max_model_len": self.context_window or _WHATEVER_FITS,
            "tensor_parallel_size": self.tensor_parallel,
            "data_parallel_size": self.data_parallel,
            "enable_prefix_caching": True,
            "generation_config": "vllm",
            "disable_log_stats": True,
        }
        if self.sees:
            # vLLM reserves memory for one batch of pictures, whatever a request may hold, and none
            # if that is 0. It gets no width or height, since it would size its encoder cache by
            # them, and a model that tiles spends more tokens on an oblong than on a square.
            most = workload.most_pictures.pictures
            images = {"count": self.max_images or (max(most, _ANY_NUMBER) if most else 0)}
            videos = _ANY_NUMBER if Video.kind in workload.media else 0
            arguments["limit_mm_per_prompt"] = {"image": images, "video": videos, "audio": 0}
            arguments["mm_processor_cache_gb"] = _PICTURE_CACHE_GB * self.data_parallel
            arguments["mm_processor_kwargs"] = (
                self.chat.video_kwargs(self._clip_pixels(workload))
                if videos
                else self.processor_kwargs
            )
            if videos and not self.chat.normalises_clips_as_pictures:
                # On the device, vLLM would take the pictures' mean and deviation for clips too.
                arguments["mm_device_do_normalize"] = False
        if self.adapter_folder:
            config = json.loads((self.adapter_folder / ADAPTER_CONFIG).read_bytes())
            arguments |= {
                "enable_lora": True,
                "max_lora_rank": next((r for r in _LORA_RANKS if r >= config["r"]), config["r"]),
                "worker_extension_cls": "carepath.models.local.lora_probe.LoraProbe",
            }
        placed = {"gpu_memory_utilization": self.gpu_memory, "device_ids": self.device_ids}
        return arguments | self.engine_args | {key: n for key, n in placed.items() if n}

    async def start(self, workload: Workload) -> None:
        self._replicas = Replicas(range(self.data_parallel))
        self._preparing, self._processed = asyncio.Semaphore(_PREPARED_AT_ONCE), {}
        self._loading = loaded = Future[Any]()
        # A daemon, since loading can take longer than a job has after its signal.
        threading.Thread(target=self._load, args=(workload, loaded), daemon=True).start()
        self._engine = await asyncio.wrap_future(loaded)
        config = self._engine.vllm_config
        log.info(
            "vLLM runs %s on %s in %s, in batches of up to %d requests and %d tokens.",
            *(self.name, config.device_config.device_type, self._dtype),
            *(config.scheduler_config.max_num_seqs, config.scheduler_config.max_num_batched_tokens),
        )
        if self.adapter:
            await self._load_adapter(self.adapter)
        self.refuse_overwritten()

    async def generate(self, request: Request) -> Reply:
        from vllm.exceptions import VLLMClientError, VLLMServerError

        self.refuse_unseen(request)
        replica = self._replicas.home_of(request.episode)
        try:
            async with self._preparing:
                rendered = await self._rendered(request)
            window = self._engine.model_config.max_model_len
            self.refuse_overflow(len(rendered["prompt_token_ids"]), window)
            outputs = self._engine.generate(
                rendered,
                self._sampling(request),
                str(next(self._numbers)),
                lora_request=self._lora,
                data_parallel_rank=replica if self.data_parallel > 1 else None,
            )
            *_, output = [output async for output in outputs]
        except (VLLMClientError, ValueError) as error:
            raise refusal(error) from error
        except VLLMServerError as error:
            raise EngineDied(
                f"vLLM's engine failed ({brief(error.__cause__ or error)})."
            ) from error
        return self._reply(output, replica, request.form)

    def caches(self) -> Mapping[Hashable, Cache]:
        config, replicas = self._engine.vllm_config, self.data_parallel
        kv, pixels = config.cache_config, None
        # Its count of blocks is over all replicas, and wrong where layers differ in their windows.
        tokens = kv.kv_cache_size_tokens or kv.num_gpu_blocks * kv.block_size // replicas
        if media := config.model_config.multimodal_config:
            room = (media.mm_processor_cache_gb / replicas or _PICTURE_CACHE_GB) * 2**30
            pixels = round(room * self._weighed[1] / self._weighed[0])
        cache = Cache(tokens if kv.enable_prefix_caching else None, pixels)
        return dict.fromkeys(range(replicas), cache)

    def home_of(self, episode: str) -> Hashable:
        return self._replicas.home_of(episode)

    def finished(self, episode: str) -> None:
        self._replicas.finished(episode)
        self._processed.pop(episode, None)

    async def close(self) -> None:
        loaded, self._loading, self._engine = self._loading, None, None
        if loaded and loaded.cancel():
            # Python would wait at its exit for the processes that are still loading.
            atexit.register(_end_engines)
        elif loaded and not loaded.exception():
            loaded.result().shutdown()

    def _clip_pixels(self, workload: Workload) -> int:
        """No more than the run needs, since vLLM reserves memory for a clip of this size.

        Qwen2's limit is on each frame, and Qwen3's on all together, in whole pairs.
        """
        frames = workload.most_pictures.clip
        each = self.checkpoint_config.model_type.startswith("qwen2")
        return (workload.longest_side + _PATCH) ** 2 * (1 if each else frames + frames % 2)

    def _load(self, workload: Workload, loaded: Future[Any]) -> None:
        try:
            engine = self._new_engine(workload)
        except Exception as error:
            if loaded.set_running_or_notify_cancel():
                loaded.set_exception(error)
        else:
            if loaded.set_running_or_notify_cancel():
                loaded.set_result(engine)
            else:
                engine.shutdown()

    def _memory_share(self, workload: Workload) -> dict[str, float]:
        """Left alone, vLLM takes the whole GPU."""
        if self.gpu_memory or self.engine_args.keys() & _MEMORY_ARGUMENTS:
            return {}
        with LOADING, loading(self.name):
            from vllm.platforms import current_platform

        if not (current_platform.is_cuda_alike() and (others := workload.neighbours())):
            return {}
        own, total = self.tenant(), current_platform.get_device_total_memory(min(self.devices))
        share = (own.weights + spare_bytes(own, others, total)) / total
        log.info(
            "%s gets %.0f%% of its GPU, beside the run's other models.", self.name, 100 * share
        )
        return {"gpu_memory_utilization": share}

    def _new_engine(self, workload: Workload) -> Any:
        for name, value in _ENVIRONMENT.items():
            os.environ.setdefault(name, value)
        arguments, chat = self.engine_arguments(workload) | self._memory_share(workload), self.chat
        with LOADING, loading(self.name):
            from vllm import AsyncEngineArgs
            from vllm.usage.usage_lib import UsageContext
            from vllm.v1.engine.async_llm import AsyncLLM

            # The context picks the batch limits: `LLM`'s are up to 8 times the async engine's own.
            context, settings = UsageContext.LLM_CLASS, AsyncEngineArgs(**arguments)
            usual, _ = settings.get_batch_defaults(self.tensor_parallel)
            # The encoder cache holds a batch's tokens, or those of what vLLM takes for the
            # costliest picture. For InternVL that is too few, so a batch must hold a picture.
            costliest = 0
            with suppress(ValueError):  # a processor that refuses strips does not tile them
                costliest = chat.picture_tokens(*_STRIP) if workload.most_pictures.pictures else 0
            if costliest > (settings.max_num_batched_tokens or usual[context]):
                settings.max_num_batched_tokens = costliest
            return AsyncLLM.from_engine_args(settings, usage_context=context)

    @property
    def _dtype(self) -> str:
        return str(self._engine.model_config.dtype).removeprefix("torch.")

    async def _load_adapter(self, name: str) -> None:
        from vllm.lora.request import LoRARequest

        self._lora = LoRARequest("adapter", 1, str(self.adapter_folder))
        with loading(name):
            await self._engine.add_lora(self._lora)
            found = await self._engine.collective_rpc("unapplied_lora_modules", args=(1,))
        if unapplied := sorted(set.intersection(*map(set, found))):
            raise InputError(
                f"vLLM would ignore {count(len(unapplied), 'module')} of {name}: "
                f"{some(unapplied)}. Merge the adapter into its base, or use model=transformers. "
                "For a vision tower, try model.engine_args.enable_tower_connector_lora=true."
            )

    async def _rendered(self, request: Request) -> Any:
        """What vLLM has processed before is only named, and so is decoded once."""

        async def render(known: Set[str]) -> Any:
            prompt = await asyncio.to_thread(self._prompt, request, known)
            [rendered] = await self._engine.renderer.render_cmpl_async([prompt])
            processed.update(names)
            self._weigh(request, rendered.get("mm_kwargs", {}))
            return rendered

        names = {part.sha256 for part in request.media}
        processed = self._processed.setdefault(request.episode, set())
        known = names & processed
        if known and self._engine.model_config.multimodal_config.mm_processor_cache_gb:
            with suppress(ValueError):  # its cache has let one go
                return await render(known)
        return await render(set())

    def _weigh(self, request: Request, processed: Mapping[str, Any]) -> None:
        """An item is None where the engine has it already."""
        weight, pixels = self._weighed
        for kind, items in processed.items():
            parts = (part for part in request.media if part.kind == kind)
            for part, item in zip(parts, items, strict=False):
                if item is not None:
                    weight += sum(getattr(each.data, "nbytes", 0) for each in item.values())
                    pixels += sum(each.width * each.height for each in part.as_pictures())
        self._weighed = weight, pixels

    def _prompt(self, request: Request, known: Set[str]) -> dict[str, Any]:
        from carepath.models.local.chat import frames_of, opened

        tokens = self.chat.tokens(self.chat.text(request.messages))
        data: dict[str, list[Any]] = {}
        names: dict[str, list[str]] = {}
        for part in request.media:
            item: Any = None
            if isinstance(part, Video) and part.sha256 not in known:
                item = frames_of(part), metadata_of(part) | {"do_sample_frames": False}
            elif isinstance(part, Picture) and part.sha256 not in known:
                item = opened(part)
            data.setdefault(part.kind, []).append(item)
            names.setdefault(part.kind, []).append(part.sha256)  # so vLLM need not hash pixels
        media = {"multi_modal_data": data, "multi_modal_uuids": names} if data else {}
        return {"prompt_token_ids": tokens, **media}

    def _sampling(self, request: Request) -> Any:
        from vllm.sampling_params import RequestOutputKind, SamplingParams, StructuredOutputsParams

        constraint = None
        if request.schema:
            constraint = StructuredOutputsParams(json=dict(request.schema))
        elif self.constrain and wants_answer(request) and (pattern := answer_pattern(request.form)):
            constraint = StructuredOutputsParams(regex=pattern)
        return SamplingParams(
            max_tokens=self.max_tokens,
            temperature=self.temperature or 0.0,
            top_p=self.top_p or 1.0,
            top_k=self.top_k or 0,
            repetition_penalty=self.repetition_penalty or 1.0,
            seed=request.seed if self.temperature else None,
            structured_outputs=constraint,
            logprobs=ALTERNATIVES if wants_logprobs(request) else None,
            output_kind=RequestOutputKind.FINAL_ONLY,
            detokenize=False,  # once at the end costs less than after every token
        )

    def _reply(self, output: Any, replica: int, form: Form) -> Reply:
        [said] = output.outputs
        if said.finish_reason == "error":
            # As after we refuse a rendered request: the engine lacks a picture that its front end
            # takes for sent. vLLM then forgets the picture, and expects the request again.
            raise TransientError("vLLM ended the request with an error.")
        if said.finish_reason not in ("stop", "length"):
            raise CallError(f"vLLM ended the request with {said.finish_reason!r}.")
        finish: Finish = said.finish_reason
        cached = output.num_cached_tokens or 0
        usage = Usage(len(output.prompt_token_ids), len(said.token_ids), cached)
        text = self.chat.decode(said.token_ids, finish)
        steps = [
            (token, top[token].logprob, {number: each.logprob for number, each in top.items()})
            for token, top in zip(said.token_ids, said.logprobs or (), strict=False)
        ]
        logprobs = self.chat.spelt(steps, form)
        details = {"dtype": self._dtype, "replica": replica}
        return Reply(text, finish, usage=usage, details=details, logprobs=logprobs)


def _end_engines() -> None:
    children = multiprocessing.active_children()
    if engines := [child for child in children if child.name.startswith(("EngineCore", "VLLM_"))]:
        from vllm.v1.utils import shutdown

        shutdown(engines)


def refusal(error: Exception) -> CallError:
    """vLLM has one type for all that it refuses, so its words pick the hint."""
    words, refused = str(error), f"vLLM refuses this request ({brief(error)})."
    if "At most" in words:
        return CallError(f"{refused} Raise model.max_images.")
    if "encoder cache" in words:
        return CallError(f"{refused} Raise model.engine_args.max_num_batched_tokens.")
    if re.search("maximum (context|model) length", words):
        return ContextOverflow(f"{refused} {CONTEXT_HINT}")
    return CallError(refused)


def answer_pattern(form: Form) -> str | None:
    """A regular expression for the bare answer line of a choice or a multi-select."""
    if form.kind == "choice":
        return "|".join(_literal(write_answer(form, label)) for label in form.options)
    if form.kind != "choices" or form.reader:
        return None
    before, _, after = map(_literal, write_answer(form, ["\0"]).partition("\0"))
    label = f"({'|'.join(map(_literal, form.options))})"
    return f"{before}{label}(, {label}){{0,{len(form.options) - 1}}}{after}"


def _literal(text: str) -> str:
    """`re.escape` also escapes spaces, which vLLM's grammar engines do not all accept."""
    return re.sub(r"[\\^$.|?*+()[\]{}]", r"\\\g<0>", text)
