import json

import numpy as np
import pytest
from sklearn.metrics import f1_score, jaccard_score, precision_score, recall_score

import sfumato
from mask_sets import COLOURS, blurred, regions, save, with_palette
from sfumato.datasets.class_map import ClassMap, NamedClasses
from sfumato.datasets.masks import MaskSurvey, as_mask
from sfumato.evaluation.masks import class_map_for_model

PEERS = {"iou": jaccard_score, "dice": f1_score, "precision": precision_score, "recall": recall_score}


def test_scores_equal_scikit_learns(rng):
    truth = [rng.choice([0, 1, 2, 3, 255], shape) for shape in ((20, 30), (9, 14), (31, 5))]
    said = [np.where(rng.random(t.shape) < 0.6, t % 255, rng.integers(0, 4, t.shape)) for t in truth]
    scores = sfumato.score_masks(truth, said, list("abcd"))
    known = [(true[true != 255], mask[true != 255]) for true, mask in zip(truth, said, strict=True)]
    pooled = [np.concatenate(side) for side in zip(*known, strict=True)]
    for measure, peer in PEERS.items():
        assert scores.tables["classes"][measure] == pytest.approx(peer(*pooled, average=None))
    for measure in "iou", "dice":
        each = np.array([PEERS[measure](*pair, average=None) for pair in known])
        assert scores.table[f"{measure}(c)"] == pytest.approx(each[:, 2])
        assert scores.tables["classes"][f"image_{measure}"] == pytest.approx(each.mean(axis=0))
        assert scores.values[f"image_{measure}"] == pytest.approx(each[:, 1:].mean())
        assert scores.values[f"mean_{measure}"] == pytest.approx(PEERS[measure](*pooled, average="macro"))
        assert scores.values[measure] == pytest.approx(PEERS[measure](*pooled, average=None)[1:].mean())


def test_a_class_that_neither_side_has_is_in_no_mean():
    scores = sfumato.score_masks([[[0, 1, 1]], [[0, 0, 0]]], [[[0, 0, 1]], [[0, 0, 0]]], list("abc"))
    assert scores.table["iou"] == [0.5, None]
    assert scores.tables["classes"]["iou"] == [0.8, 0.5, None]
    assert (scores.values["iou"], scores.values["image_iou"], scores.values["mean_iou"]) == (0.5, 0.5, 0.65)


@pytest.mark.parametrize(
    ("truth", "said"), [([[[0, 2]]], [[[0, 1]]]), ([[[0, 1]]], [[[0, 255]]]), ([[[0]]], [[[0, 1]]]), ([], [])]
)
def test_bad_arrays(truth, said):
    with pytest.raises(sfumato.InputError):
        sfumato.score_masks(truth, said, ["a", "b"])


@pytest.mark.parametrize("true", [1, 237, 255, (0, 0, 200)])
@pytest.mark.parametrize("form", ["0/1", "0/255", "map", "own"])
def test_two_classes_are_read_in_any_form(form, true, tmp_path, rng):
    truth, said = regions(rng, 2), regions(rng, 2)
    inks = np.array([np.multiply(true, 0), true], np.uint8)
    forms = {"0/1": said, "0/255": said * 255, "map": blurred(said * 255, 4), "own": inks[said]}
    save(tmp_path / "truth" / "a_mask.png", inks[truth])
    save(tmp_path / "said" / "a.png", forms[form])
    expected = jaccard_score(truth.ravel(), (forms[form] > 127 if form == "map" else said).ravel())
    arguments, classes = (tmp_path / "said", tmp_path / "truth", "segment"), None
    if isinstance(true, tuple) and form != "own":  # The truth may have other colours, which it does not show.
        with pytest.raises(sfumato.InputError, match='--classes "background=0,class1=#0000c8"'):
            sfumato.evaluate(*arguments)
        classes = "road"
    assert sfumato.evaluate(*arguments, classes=classes).values["iou"] == expected


def scores_of(folder, said, truth, classes=None):
    for name, mask in {"said": said, "truth": truth}.items():
        save(folder / name / "a.png", np.array(mask, np.uint8) if isinstance(mask, list) else mask)
    rows = sfumato.evaluate(folder / "said", folder / "truth", "segment", classes=classes).tables["classes"]
    return dict(zip(rows["class"], rows["iou"], strict=True))


@pytest.mark.parametrize("palette", [False, True])
def test_predictions_keep_their_numbers_when_the_truth_lacks_a_class(palette, tmp_path):
    truth = with_palette(np.array([[0, 1, 3]]), COLOURS[[0, 3, 2, 1]]) if palette else [[0, 1, 3]]
    expected = {"background": 1, "class 1": 1, "class 2": 0, "class 3": 0}
    assert scores_of(tmp_path, [[0, 1, 2]], truth) == expected
    assert scores_of(tmp_path, [[0, 1, 3]], truth) == expected | {"class 2": None, "class 3": 1}


@pytest.mark.parametrize(
    ("said", "truth", "classes"),
    [
        ([[0, 1, 2]], COLOURS[np.array([[0, 1, 2]])], None),
        ([[0, 1, 2]], [[0, 128, 255]], None),
        ([[0, 255, 255]], [[0, 128, 128]], None),
        ([[0, 128, 255]], [[0, 255, 255]], None),
        ([[0, 255, 255]], [[0, 1, 2]], None),
        ([[0, 1, 1]], [[255, 0, 0]], "paper=255,ink=0"),
    ],
)
def test_predictions_in_other_values_are_not_matched_by_order(said, truth, classes, tmp_path):
    with pytest.raises(sfumato.InputError, match="the predictions hold"):
        scores_of(tmp_path, said, truth, classes)


def test_named_classes_give_colours_their_numbers_but_renumber_no_number(tmp_path):
    truth = COLOURS[np.array([[0, 1, 2]])]
    assert scores_of(tmp_path, [[0, 2, 1]], truth, "a=0,b=#00c800,c=#0000ff") == {"a": 1, "b": 1, "c": 1}
    assert scores_of(tmp_path, [[0, 1, 2]], [[0, 1, 3]], "a=0,b=1,c=3")["c"] == 0


def test_a_models_truth_may_be_0_and_1_where_it_learned_black_and_white():
    survey = MaskSurvey()
    survey.add("a.png", mask := as_mask([[0, 1, 1]]))
    trained = ClassMap(["ground", "road"], [(0, 0, 0), (255, 255, 1)], soft=True)
    unnamed = NamedClasses.parse(None)
    assert class_map_for_model(survey, trained, unnamed).numbers(mask.values).tolist() == [[0, 1, 1]]
    survey.add("b.png", as_mask([[0, 2, 2]]))
    with pytest.raises(sfumato.InputError, match="1, 2, which no class has"):
        class_map_for_model(survey, trained, unnamed)


@pytest.mark.parametrize("inks", [COLOURS, np.arange(4, dtype=np.uint8)])
def test_a_class_that_only_the_predictions_have_scores_0(inks, tmp_path):
    save(tmp_path / "truth" / "a.png", inks[np.array([[0, 1, 1, 1]])])
    save(tmp_path / "said" / "a.png", inks[np.array([[0, 1, 1, 3]])])
    scores = sfumato.evaluate(tmp_path / "said", tmp_path / "truth", "segment")
    assert scores.tables["classes"]["iou"] in ([1, 2 / 3, 0], [1, 2 / 3, None, 0])


def test_the_command(cli, tmp_path, rng):
    truth, said = tmp_path / "truth", tmp_path / "said"
    for name in "abc":
        save(truth / f"{name}.png", COLOURS[mask := regions(rng, 3)])
        save(said / f"{name}.png", mask * (mask == 1))
    command = ["evaluate", said, truth, "--task", "segment", "--classes", "sky,sea,=sun"]
    assert cli(*command).exit_code == 2
    command[-1] = "sky=0,sea=#0000ff,sun=#00c800"
    document = json.loads(cli(*command, "--json", "--table", tmp_path / "t.csv").stdout)
    assert (document["iou"], document["per_image"][2]["iou(sun)"]) == (0.5, 0)
    assert (tmp_path / "t.csv").read_text().splitlines()[1].startswith("a.png,0.5,0.5,")
    assert "#0000ff is sea" in cli(*command).stdout
    assert cli(*command, "--no-nms").exit_code == 2

    save(said / "a.png", np.zeros((3, 4), np.uint8))
    assert "a.png is 88x72, but its prediction is 4x3" in cli(*command).stderr
    save(said / "a.png", mask * 70)
    assert "the predictions hold 0" in cli(*command).stderr
    (said / "b.png").unlink()
    assert "b.png: no prediction" in cli(*command).stderr
