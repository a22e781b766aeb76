"""`executor=ray`: a model replica on each worker. The engine and the store stay in one place."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from carepath._util.settings import Settings


class Executor(Settings):
    """Where the model runs. All keys but `name` are for `ray`."""

    name: Literal["local", "ray"] = "local"
    """Whether the model runs here, or as a replica on each worker of a Ray cluster."""
    address: str | None = None
    """The Ray cluster. By default it is `$RAY_ADDRESS`, a running one, or a new local one."""
    workers: int | None = Field(default=None, ge=1)
    """The number of replicas. By default it is as many as the GPUs allow, or else one a node."""
    gpus: float | None = Field(default=None, ge=0)
    """The GPUs for each worker, by default what one replica needs."""
    cpus: float = Field(default=1, ge=0)
    """The CPUs for each worker."""

    @model_validator(mode="before")
    @classmethod
    def _by_name(cls, value: Any) -> Any:
        return {"name": value.strip().lower()} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _only_for_ray(self) -> Self:
        if self.name == "local" and (given := sorted(self.model_fields_set - {"name"})):
            raise ValueError(f"executor.{given[0]} is for Ray. Add executor=ray.")
        return self
