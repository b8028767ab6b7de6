import pytest

from hilum.rig.samples import save
from tests.site import hilum_json, write_config
from tests.studies import small_ctpa, small_film


def routes(folder, images, *rules):
    config = write_config(folder, rules=[{"name": "ours", "when": when, "then": then} for when, then in rules])
    entries = hilum_json("route", save(images, folder / "images"), "--config", config)
    return [(entry["pipeline"], 'the rule "ours"' in entry["reason"]) for entry in entries]


@pytest.mark.parametrize(
    ("when", "applies"),
    [
        ({"station": "research [2]"}, True),
        ({"station": "RES*", "view": ["AP", "P?"]}, True),
        ({"station": "RES*", "view": "AP"}, False),
        ({"station": "RES"}, False),
        ({"station": "Research 2"}, False),
        ({"station": "Research\N{NO-BREAK SPACE} [2] "}, True),
        ({"kernel": ""}, True),
    ],
)
def test_a_rule_applies_when_every_field_fits_a_pattern_whole(tmp_path, when, applies):
    film = small_film(StationName="Research [2]")
    assert routes(tmp_path, [film], (when, "ignore")) == [(None, True) if applies else ("cxr", False)]


def test_the_first_rule_decides_and_outranks_the_words(tmp_path):
    films = [small_film(SeriesDescription=text) for text in ("RIBS AND LUNG BASES LAT", "RIBS")]
    rules = ({"series_description": "*lung*"}, "cxr"), ({"series_description": "ribs*"}, "ignore")
    assert routes(tmp_path, films, *rules) == [("cxr", True), (None, True)]


def test_analyze_takes_the_same_rules(tmp_path):
    config = write_config(tmp_path, rules=[{"name": "ours", "when": {"station": "LAB"}, "then": "ignore"}])
    [entry] = hilum_json("analyze", save([small_film(StationName="LAB")], tmp_path / "images"), "--config", config)
    assert (entry["status"], 'the rule "ours"' in entry["reason"]) == ("ignored", True)


def test_a_rule_chooses_the_series(tmp_path):
    usual = small_ctpa()
    ours = small_ctpa(StudyInstanceUID=usual[0].StudyInstanceUID, SeriesDescription="AORTA", ConvolutionKernel="B70f")
    assert routes(tmp_path, usual + ours, ({"series_description": "aorta"}, "ctpa")) == [(None, False), ("ctpa", True)]


def test_no_rule_sends_a_scout_or_a_result_of_hilums_to_a_model(tmp_path):
    images = [small_film(Manufacturer="hilum"), *small_ctpa(ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])]
    rules = [({"modality": "*"}, pipeline) for pipeline in ("cxr", "ctpa")]
    assert routes(tmp_path, images, *rules) == [(None, False)] * 2
