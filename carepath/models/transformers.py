"""Any image-text-to-text or text-only model, in process, on Hugging Face transformers."""

import asyncio
import gc
import logging
import queue
import re
import threading
from collections.abc import Hashable, Mapping
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any

from pydantic import Field, PrivateAttr, field_validator

from carepath._util.extras import require
from carepath.errors import InputError
from carepath.models.base import Cache, Workload
from carepath.models.local.base import LocalModel, loading, wants_answer
from carepath.models.local.sharing import spare_bytes
from carepath.models.weights import LOADING
from carepath.request import Reply, Request

if TYPE_CHECKING:
    from carepath.models.local.runner import Runner

log = logging.getLogger("carepath")

_GIB = 2**30


class Transformers(LocalModel):
    device: str = "auto"
    """`cpu`, `mps`, `cuda` or `cuda:N`. `auto` takes the first GPU on which the weights fill at
    most two thirds of the free memory, and spreads a larger model over several."""
    batch_size: int = Field(default=8, ge=1)
    """The most requests in one pass. Fewer are taken after memory runs out."""
    reuse_cache: bool = True
    """Whether encoded pictures and the KV cache are kept across turns and arms."""
    cache_gb: float | None = Field(default=None, gt=0)
    """The gigabytes for that cache: by default 2, or on CUDA a third of the free memory."""
    score_choices: bool = False
    """Whether a single choice is picked by log-probability instead of being generated."""

    may_change = LocalModel.may_change | {"device", "batch_size", "reuse_cache", "cache_gb"}

    _inbox: Any = PrivateAttr(default=None)
    _serving: "Runner | None" = PrivateAttr(default=None)
    _thread: threading.Thread | None = PrivateAttr(default=None)
    _closing: threading.Event = PrivateAttr(default_factory=threading.Event)

    @field_validator("device")
    @classmethod
    def _known_device(cls, device: str) -> str:
        if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", device.lower()):
            raise ValueError(f"{device!r} should be auto, cpu, mps, cuda or cuda:N.")
        return device.lower()

    @property
    def default_concurrency(self) -> int:
        return self.batch_size

    @property
    def gpus(self) -> int:
        return int(self.device != "cpu")

    @property
    def devices(self) -> frozenset[int]:
        return frozenset([int(self.device[5:] or 0)] if self.device not in ("cpu", "mps") else [])

    def check(self, workload: Workload) -> None:
        needs = ("torch", "transformers", "accelerate", *(["peft"] if self.adapter else []))
        require("local", {name: name for name in needs})
        super().check(workload)
        if self.score_choices and self.checkpoint_config.is_encoder_decoder:
            raise InputError(f"model.score_choices needs a decoder-only model, unlike {self.name}.")
        if self.score_choices and self.is_hulumed:
            raise InputError(f"model.score_choices does not work with {self.name}. Leave it out.")

    async def start(self, workload: Workload) -> None:
        self._inbox, self._closing = queue.SimpleQueue(), threading.Event()
        loaded: Future[None] = Future()
        loaded.set_running_or_notify_cancel()
        # A daemon, so that Ctrl-C need not wait for a download.
        thread = threading.Thread(target=self._serve, args=(workload, loaded), daemon=True)
        thread.start()
        await asyncio.wrap_future(loaded)
        self._thread = thread

    async def generate(self, request: Request) -> Reply:
        from carepath.models.local.runner import Job

        scored = self.score_choices and request.form.kind == "choice" and wants_answer(request)
        self._inbox.put(job := Job(request, self, scored))
        return await asyncio.wrap_future(job.future)

    def caches(self) -> Mapping[Hashable, Cache]:
        return {0: self._serving.cache} if self._serving else {}

    def finished(self, episode: str) -> None:
        if self._inbox:
            self._inbox.put(episode)

    async def close(self) -> None:
        self._closing.set()
        self._serving = None
        if self._inbox:
            self._inbox.put(None)
        if self._thread:
            await asyncio.to_thread(self._thread.join)
            import torch

            if torch.cuda.is_available():  # a judge may be next
                gc.collect()
                torch.cuda.empty_cache()
        self._inbox = self._thread = None

    def _serve(self, workload: Workload, loaded: Future[None]) -> None:
        inbox = self._inbox
        try:
            with LOADING, loading(self.name):
                from carepath.models.local.worker import Worker
            worker = Worker(runner := self._runner(workload), inbox, self.batch_size)
        except Exception as error:
            loaded.set_exception(error)
        else:
            self._serving = None if self._closing.is_set() else runner
            loaded.set_result(None)
            worker.serve()

    def _load(self) -> Any:
        with LOADING, loading(self.name):
            from carepath.models.local.loading import load

        return load(self, self.device)

    def _runner(self, workload: Workload) -> "Runner":
        with LOADING, loading(self.name):
            from carepath.models.local import batching, runner

        network = self._load()
        if self.batch_size > 1 or self.reuse_cache:
            if batching.can_batch(network):
                budget = self._budget(network, workload)
                return batching.BatchRunner(self, network, self._closing, budget)
            log.info(
                "Requests go one at a time with no cache: the fast path does not cover %s in this "
                "version of transformers. model=vllm may be much faster.",
                network.config.model_type,
            )
        return runner.Runner(self, network, self._closing)

    def _budget(self, network: Any, workload: Workload) -> int:
        """Bytes for pictures and prompts that may be needed again."""
        import torch

        if not self.reuse_cache:
            return 0
        if self.cache_gb or network.device.type != "cuda":
            return int((self.cache_gb or 2) * _GIB)
        # A layer's part of the cache lies on its GPU.
        gpus = {weight.device for weight in network.parameters() if weight.is_cuda}
        free, total = min(map(torch.cuda.mem_get_info, gpus))
        if (
            len(gpus) == 1
            and network.device.index in self.devices
            and (others := workload.neighbours())
        ):
            free = min(free, spare_bytes(self.tenant(), others, total))
        return free * len(gpus) // 3
