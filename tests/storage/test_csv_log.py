from opencda_marl.storage.csv_log import CsvLog


def test_undefined_figures_are_empty_and_text_stays_text(tmp_path):
    log = CsvLog(tmp_path / "log.csv")
    log.append({"label": "=1+1", "value": None})
    log.append({"label": 'a,"b"', "value": -1.5})
    assert log.path.read_text() == 'label,value\n\'=1+1,\n"a,""b""",-1.5\n'


def test_a_new_column_widens_the_file_and_loses_nothing(tmp_path):
    log = CsvLog(tmp_path / "log.csv")
    log.append({"a": 1})
    log.append({"a": 2, "b": 3})
    assert log.path.read_text() == "a,b\n1,\n2,3\n"


def test_winding_back_drops_later_rows_and_a_line_cut_short(tmp_path):
    log = CsvLog(tmp_path / "log.csv")
    log.path.write_text("step,value\n1,5\n20,6\n3")
    log.keep(lambda row: int(row["step"]) < 10)
    assert log.path.read_text() == "step,value\n1,5\n"
