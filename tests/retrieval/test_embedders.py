"""Arms with real embedding models, and their cache."""

import asyncio
import stat

import numpy as np
import pytest

from carepath.arms.context.encoders import Embedder, Encoder, Reranker, fixed_batches
from carepath.arms.context.vectors import VectorCache
from tests.helpers import (
    cli,
    doc_commands,
    episode,
    summary,
    write_cohort,
    write_picture,
)
from tests.retrieval.records import MINI_LM, chores, last_text, note, patient, play

RENAL = [note("kidney", 1, "Renal function is poor."), *chores(range(2, 30))]


@pytest.mark.model
def test_meaning_is_found_without_shared_words_and_embedded_once(tmp_path, embedder, monkeypatch):
    computed, compute = [], Embedder._compute
    monkeypatch.setattr(
        Embedder,
        "_compute",
        lambda self, role, texts, **options: (
            computed.extend((role, text) for text in set(texts))
            or compute(self, role, texts, **options)
        ),
    )
    data = patient(RENAL, "Are her kidneys failing?", options={"A": "yes", "B": "no"})
    words = embedder, "arms=[bm25,dense,hybrid,timeline_rag]", "context_tokens=40"
    played = play(tmp_path / "first", [data], *words)
    found = {arm: "kidney" in played.shown(arm) for arm in played.summary["arms"]}
    assert found == {"bm25": False, "dense": True, "hybrid": True, "timeline_rag": True}
    assert ("document", "Note\nRenal function is poor.") in computed
    assert len(computed) == len(set(computed))
    computed.clear()
    assert play(tmp_path / "second", [data], *words).rows == played.rows
    assert computed == []


@pytest.mark.model
def test_a_vector_does_not_depend_on_the_texts_beside_it(embedder):
    model = Embedder.named(MINI_LM, "auto")
    alone = asyncio.run(model.queries(["a neck mass"]))
    beside = asyncio.run(model.documents(["a much longer and later note " * 9, "a neck mass"]))
    assert alone[0].tobytes() == beside[1].tobytes()  # this model marks neither role


@pytest.mark.extra
@pytest.mark.parametrize("kind", [Embedder, Reranker])
def test_batches_give_a_text_the_same_bytes_in_any_company(tmp_path, monkeypatch, kind):
    library = pytest.importorskip("sentence_transformers", reason="needs the extra `retrieval`")
    from tests.retrieval import encoders

    monkeypatch.setattr(Encoder, "in_batches", True)
    folder, texts = encoders.save(kind, tmp_path / "model"), encoders.notes(120)
    passes, compute = [], kind._compute
    monkeypatch.setattr(kind, "_compute", lambda *a, **k: passes.append(1) or compute(*a, **k))
    together = encoders.rows(kind, folder, "cpu", [texts])
    assert len(passes) < len(texts) / 2
    for calls in ([texts[:60][::-1]], [[text] for text in texts[:9]], [texts[:30], texts[20:50]]):
        found = encoders.rows(kind, folder, "cpu", calls)
        assert all(row.tobytes() == together[text].tobytes() for text, row in found.items())
    plain = getattr(library, kind.loader)(str(folder), device="cpu")
    if kind is Embedder:
        expected = plain.encode_document(texts, batch_size=1, normalize_embeddings=True)
    else:
        expected = plain.predict([(encoders.QUERY, text) for text in texts], batch_size=1)
    assert np.array([together[text] for text in texts]) == pytest.approx(expected, abs=1e-4)


def test_a_text_keeps_its_row_and_shape_whatever_is_beside_it():
    def places(widths):
        batches = fixed_batches(widths)
        return {t: (w, len(b), row) for w, b in batches for row, t in enumerate(b) if t is not None}

    widths = {"": 32} | {f"note {n}": 32 * (1 + n % 5) for n in range(900)}
    together = places(widths)
    assert together == {text: places({text: width})[text] for text, width in widths.items()}


@pytest.mark.extra
def test_the_gpu_is_the_default_and_a_full_one_stops_the_run(tmp_path, monkeypatch):
    pytest.importorskip("sentence_transformers", reason="needs the extra `retrieval`")
    import torch

    from tests.retrieval import encoders

    def fill(*_):
        raise torch.OutOfMemoryError("CUDA out of memory.")

    words = [f"embedder={encoders.save(Embedder, tmp_path / 'model')}", f"out={tmp_path}/run"]
    words += [*write_cohort(tmp_path / "cohort", [episode()]), "arms=[dense]", "model=oracle"]
    with monkeypatch.context() as patch:
        patch.setattr(torch.cuda, "is_available", lambda: True)
        patch.setattr(Embedder, "_computed", fill)
        stopped = cli("run", *words)
    assert stopped.code == 3 and "ran out of memory on cuda" in stopped.err
    assert cli("run", *words, "arm.dense.device=cpu").code == 0


@pytest.mark.model
def test_the_default_embedder_reads_chinese(tmp_path):
    texts = [
        "肌酐清除率明显下降。",
        "今日家属探视。",
        "午餐已订好。",
        "床单已更换。",
        "停车证已办理。",
    ]
    timeline = [note(f"n{day}", day, text) for day, text in enumerate(texts)]
    questions = {"zh": "肾功能怎么样？", "en": "How is the kidney function?"}
    episodes = [patient(timeline, q, options=None) | {"id": n} for n, q in questions.items()]
    played = play(tmp_path, episodes, "arms=[dense]", "context_tokens=32")
    assert ["n0" in row["evidence"] and len(row["evidence"]) for row in played.rows] == [2, 2]


@pytest.mark.model
def test_a_reranker_puts_the_answer_above_a_note_with_more_of_the_words(tmp_path, embedder):
    leaflet = "A leaflet was given, since he asked what a dose is and what cisplatin is used for."
    dose = "Cisplatin was given at 100 mg per square metre on the first day, with hydration."
    timeline = [note("dose", 1, dose), note("leaflet", 2, leaflet)]
    data = patient(timeline, "What dose of cisplatin was given?", options=None)
    reranked = ["arm.reranked._target_=carepath.arms.context.semantic.Hybrid"]
    reranked += ["arm.reranked.reranker=cross-encoder/ms-marco-MiniLM-L6-v2"]
    played = play(
        tmp_path, [data], embedder, "arms=[hybrid,reranked]", *reranked, "context_tokens=44"
    )
    assert (played.shown("hybrid"), played.shown("reranked")) == (["leaflet"], ["dose"])


@pytest.mark.model
def test_timeline_rag_shows_what_still_stands(tmp_path, embedder):
    write_picture(tmp_path / "cohort" / "a.png")
    scan = {"kind": "imaging", "label": "MRI", "path": "a.png"}
    timeline = [
        *(note(f"scan{day}", day, None, **scan) for day in (1, 10, 40, 90)),
        note("therapy", 11, "Started.", "treatment"),
        *(note(f"crp{day}", day, f"CRP {day}.", "lab", label="CRP") for day in range(20, 30)),
        note("slow", 15, "No growth.", "lab", label="culture", available_at=95),
        note("wrong", 50, "Creatinine clearance 38 mL/min.", "lab", label="kidney"),
        note("right", 51, "Should read 98.", corrects="wrong"),
        *chores(range(60, 85)),
    ]
    data = patient(timeline, "What is the creatinine clearance?")
    words = embedder, "arms=[timeline_rag]", "max_pictures=2"
    tight = play(tmp_path, [data], *words, "context_tokens=52")
    assert tight.shown("timeline_rag") == ["scan10", "therapy", "slow", "crp29", "right", "scan90"]
    roomy = play(tmp_path, [data], *words, f"out={tmp_path / 'roomy'}")
    assert "kidney (corrected later)\nCreatinine clearance 38" in last_text(roomy.sent[0])


@pytest.mark.model
def test_the_experiment_on_the_guides_cohort(tmp_path, monkeypatch, embedder):
    """test_studies.py runs the guide's other commands, which need no embedder."""
    monkeypatch.chdir(tmp_path)
    synth = doc_commands("docs/retrieval.md")[0]
    assert cli(*synth, "patients=2", "noise=8", "language=en").code == 0
    words = ["cohort.path=cohorts/noisy", "experiment=rag", "model=oracle", embedder]
    outcome = cli("run", *words, "out=runs/rag")
    assert outcome.code == 0, outcome.err
    arms = summary("runs/rag")["arms"]
    assert len(arms) == 9
    assert arms["oracle_evidence"]["retrieval"]["precision"]["value"] == 1


@pytest.mark.extra
def test_a_folder_that_is_no_model_is_named(tmp_path):
    pytest.importorskip("sentence_transformers", reason="needs the extra `retrieval`")
    refused = cli(
        "check", *write_cohort(tmp_path, [episode()]), "arms=[dense]", f"embedder={tmp_path}"
    )
    assert refused.code == 2 and f"{tmp_path} has no config.json" in refused.err


def test_the_cache_is_private_and_outlives_damage(tmp_path):
    file = tmp_path / "embeddings" / "model.sqlite"
    cache = VectorCache(file)
    cache.write({"a secret note": b"vector-1", "another": b"vector-2"})
    assert [stat.S_IMODE(path.stat().st_mode) for path in (file.parent, file)] == [0o700, 0o600]
    assert b"secret" not in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(b"vector-2", b"vector-X"))
    assert cache.read(["a secret note", "another", "new"]) == {"a secret note": b"vector-1"}
    file.write_bytes(b"not a database" * 99)
    assert cache.read(["a secret note"]) == {}
    cache.write({"new": b"vector-3"})
    assert cache.read(["new"]) == {"new": b"vector-3"}
