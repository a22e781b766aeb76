"""The top-level config keys, and those of them that an arm may set for itself."""

from dataclasses import fields
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    PlainValidator,
    TypeAdapter,
    field_validator,
    model_validator,
)

from carepath._util.files import read_text
from carepath._util.settings import Settings, Share, UserPath
from carepath.answers import Policy
from carepath.cohort.episode import as_list
from carepath.errors import InputError
from carepath.models.cluster import Executor
from imaging import ALL_SLICES, Presentation

MOST_VOTES = 1000
Source = Literal["logprobs", "stated", "votes"]
"""Of an answer's confidence."""


class Prompt(Settings):
    """A file is read at once, so that a run is known by the text and not by the path."""

    system: str | None = None
    """A system message for every request."""
    system_file: UserPath | None = Field(default=None, exclude=True)
    """A file that holds it."""
    suffix: str | None = None
    """Text that follows every question."""
    suffix_file: UserPath | None = Field(default=None, exclude=True)
    """A file that holds it."""
    examples: int = Field(default=0, ge=0)
    """How many solved examples from other patients come first."""

    @model_validator(mode="after")
    def _read_files(self) -> Self:
        for key in ("system", "suffix"):
            if (file := getattr(self, f"{key}_file")) is None:
                continue
            if getattr(self, key) is not None:
                raise InputError(
                    f"prompt.{key} and prompt.{key}_file are both set. Set one of them to null."
                )
            if not (text := read_text(file).strip()):
                raise InputError(f"{file} is empty. Write the text of prompt.{key} in it.")
            setattr(self, key, "\n".join(line.rstrip() for line in text.split("\n")))
            setattr(self, f"{key}_file", None)
        return self


def _number_or_all(value: object) -> int | str:
    if isinstance(value, str) and value.lower() == "all":
        return "all"
    return TypeAdapter[int](Annotated[int, Field(ge=1)]).validate_python(value)


class ArmKeys(Settings):
    """Set for the whole run, or as `arm.NAME.KEY` for one arm."""

    slices: Annotated[int | Literal["all"], PlainValidator(_number_or_all)] = 8
    """How many pictures are made of each volume."""
    plane: Literal["acquired", "axial", "coronal", "sagittal"] = "acquired"
    """The plane in which volumes are cut."""
    image_size: int | None = Field(default=None, ge=16, le=8192)
    """The longest side of a picture: 512 for a volume, and unchanged for a PNG or JPEG."""
    window: str | tuple[str, ...] | None = None
    """Which values of a scan become black and white: a name such as `lung`, or `level/width`."""
    mri_window: str | None = None
    """The window for all but CT. `window` is then for CT alone."""
    marks: bool = False
    """Whether letters on each picture say which side is which."""
    captions: bool = False
    """Whether each picture has its plane and slice number written on it."""
    montage: bool = False
    """Whether a volume's slices are joined into one picture."""
    send_as: Literal["pictures", "video", "volume"] = "pictures"
    """The form in which a volume is sent."""
    slice_labels: bool = False
    """Whether a line of text numbers each slice after its picture."""
    align_visits: bool = False
    """Whether a later scan is shown at the same places as the first."""

    prompt: Prompt = Field(default_factory=Prompt)
    vote: int = Field(default=1, ge=1, le=MOST_VOTES)
    """How many replies are sampled for each task. The commonest answer counts."""

    @field_validator("prompt", mode="before")
    @classmethod
    def _named_faults(cls, value: object) -> object:
        if isinstance(value, str):
            raise ValueError("set prompt.system, prompt.suffix or prompt.examples.")
        return Prompt.build(value, "prompt.") if isinstance(value, dict) else value

    @property
    def presentation(self) -> Presentation:
        keys = {field.name for field in fields(Presentation)} & set(ArmKeys.model_fields)
        values = {key: getattr(self, key) for key in keys}
        if self.slices == "all":
            values["slices"] = ALL_SLICES
        return Presentation(**values)


class Config(ArmKeys):
    """`cohort`, `model`, `judge`, `aux` and `arm` hold the keys of classes that check their own."""

    cohort: Any
    """Which patients: a name from `conf/cohort`, or a class."""
    model: Any
    """Which back end, ready model or class answers."""
    judge: Any = None
    """Any model, to grade rubrics. It takes the model's keys as `judge.KEY`."""
    aux: Any = Field(default={}, exclude=True)
    """`aux.NAME=MODEL` adds a model for arms to call, which takes keys as `aux.NAME.KEY`.

    Left out of dumps, since it may hold a secret.
    """
    arm: Any = {}
    """`arm.NAME.KEY` sets one arm's own key, and `arm.NAME.like=ARM` makes a new arm."""
    arms: list[str] | None = Field(default=None, min_length=1)
    """The arms to play. The first is the reference, and `a+b` combines two. The default is
    `[full,no_images]`, or `[full]` where there are no images or replies are replayed."""
    choices: dict[str, str] = Field(default={}, exclude=True)
    """The name chosen in each config group."""
    config_dir: list[UserPath] = []
    """Your own folders of configs."""

    max_pictures: int | None = Field(default=None, ge=1)
    """The most pictures in one request."""
    context_tokens: int = Field(default=2000, ge=1)
    """How many tokens of the record an arm that retrieves may show."""
    embedder: str | None = None
    """The model that embeds text for retrieval."""
    extraction: Policy = "careful"
    """How an answer is read from a reply."""
    matching: Literal["exact", "careful", "judge"] = "careful"
    """How a short answer is held against its gold."""
    confidence: Source | None = None
    """Each answer's probability comes from its tokens, a line that is asked for, or its votes."""
    risk: Share | None = Field(default=None, gt=0, lt=1)
    """The escalation rule lets at most this share of the patients whom the model keeps fail."""

    out: UserPath | None = None
    """The run folder. The default lies under `runs/` and is named from the settings."""
    reuse: list[UserPath] = []
    """Earlier runs whose replies are taken wherever the request is the same."""
    trained_on: Annotated[list[UserPath], BeforeValidator(as_list)] = []
    """Exports that the model was trained on, so that the run can warn of overlap."""
    concurrency: int | None = Field(default=None, ge=1)
    """The most requests in flight. The default is the model's own."""
    executor: Executor = Field(default_factory=Executor)
    """`ray` spreads a local model over a cluster."""
    probes: bool = False
    """Whether to ask the questions that show if the model can see."""
    seed: int = 0
    """The seed of every random choice."""
    trials: int = Field(default=1, ge=1)
    """How many times each patient is played."""
    limit: int | None = Field(default=None, ge=1)
    """Play only the first so many patients."""
    budget: float | None = Field(default=None, ge=0)
    """The cost at which the run stops, ready to resume."""
    on_overflow: Literal["fail", "wrong"] = "fail"
    """Whether a task that outgrows the model's context fails, or counts as wrong."""
    allow_hosts: list[str] = []
    """The hosts that may be sent clinical episodes."""

    episode: str | None = None
    """The patient that `show` prints."""
    task: str | None = None
    """The task that `show` prints."""

    @field_validator("arm")
    @classmethod
    def _keys_by_arm(cls, arms: Any) -> Any:
        if isinstance(arms, dict) and all(isinstance(keys, dict) for keys in arms.values()):
            return arms
        raise InputError("Choose arms with 'arms=[a,b]', and set one's keys with arm.NAME.KEY=.")

    @classmethod
    def _typed_keys(cls) -> set[str]:
        often_bare = {f"model.{key}" for key in ("name", "base_url", "max_tokens", "temperature")}
        elsewhere = {"experiment", "from", "jobs", "cohort.path", *often_bare}
        return {*cls.model_fields, *elsewhere} - {"choices"}

    def request_settings(self) -> dict[str, Any]:
        """The top-level keys that shape requests. An arm adds `context_tokens` if it uses it."""
        keys = {*ArmKeys.model_fields, "max_pictures", "extraction", "confidence", "seed"}
        return self.model_dump(mode="json", include=keys)
