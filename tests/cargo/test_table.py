import pytest
from drawn_markers import TABLE

from hmdnet import HmdnetError
from hmdnet.cargo.table import read_table


def table_of(tmp_path, content):
    path = tmp_path / "table.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(path)


def test_it_keeps_every_row_of_a_number_and_knows_what_its_marker_may_show(tmp_path):
    table = table_of(tmp_path, TABLE)
    assert [material.name for material in table["1202"]] == ["Diesel fuel", "Gas oil", "Gas oil"]
    hazards = {number: set(table[number][0].hazards) for number in ("0004", "1073", "1993")}
    assert hazards == {"0004": {"1"}, "1073": {"2", "5"}, "1993": {"3"}}


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",0004,", ",4,"),
        lambda text: text.replace(",", ";").replace("; ", ", "),
        lambda text: "\n" + text.replace(",", "\t").replace("\t ", ", ") + "\n\n",
        lambda text: text.replace("number,name,hazard_class", " Number , Name,Hazard Class"),
        lambda text: text.replace("id,prefix,number,name", "Identification Numbers,,,Proper shipping name"),
        lambda text: text + ",,,Acetyl peroxide,Forbidden\n",
    ],
)
def test_a_table_as_people_save_it_reads_the_same(tmp_path, saved):
    assert table_of(tmp_path, saved(TABLE)) == table_of(tmp_path, TABLE)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "has no `number`"),
        ("number,name\n1203,Gasoline\n", "has no `hazard_class`"),
        ("number,name,class\n", "no row has both"),
        ("number,name,class\n1203,Gasoline,3\n1073,Oxygen, cold,2.2\n", "line 3: more cells than headings"),
        ('number,name,class\n1203,"Gasoline,3\n1073,Oxygen,2.2\n', "line 3"),
        (TABLE.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_table_is_refused_by_name(tmp_path, content, cause):
    with pytest.raises(HmdnetError, match=rf"table\.csv.*{cause}"):
        table_of(tmp_path, content)
