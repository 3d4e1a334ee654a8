"""Finding MIMIC's tables and loading them under one set of names, those of MIMIC-IV."""

from pathlib import Path
from typing import Literal, NamedTuple

from titra.errors import DataError
from titra_training.importers.workspace import Workspace, exactly, reading

Version = Literal[3, 4]
TITLES = {3: "MIMIC-III", 4: "MIMIC-IV"}
_ENDINGS = (".csv.gz", ".csv", ".parquet")
_FOLDERS = ("hosp", "icu", "core")


class Table(NamedTuple):
    """The columns that are read. Those of the other version, or of its tables, are null."""

    both: str = ""
    only_3: str = ""
    only_4: str = ""

    def columns(self, version: Version) -> list[str]:
        return f"{self.both} {self.only_3 if version == 3 else self.only_4}".split()


TABLES = {
    "patients": Table("subject_id gender", "dob", "anchor_age anchor_year"),
    "admissions": Table(
        "subject_id hadm_id admittime dischtime deathtime edregtime hospital_expire_flag"
    ),
    "icustays": Table("hadm_id stay_id intime outtime", "dbsource"),
    "transfers": Table(only_4="hadm_id careunit intime"),
    "microbiologyevents": Table("subject_id chartdate charttime"),
    "prescriptions": Table(
        "hadm_id starttime stoptime drug drug_type route dose_val_rx dose_unit_rx",
        only_4="doses_per_24_hrs",
    ),
    "emar": Table(only_4="hadm_id emar_id charttime medication event_txt"),
    "emar_detail": Table(
        only_4="emar_id dose_given dose_given_unit infusion_rate infusion_rate_unit"
    ),
    "labevents": Table(
        "subject_id hadm_id itemid charttime value valuenum valueuom",
        only_4="specimen_id storetime comments",
    ),
    "d_items": Table("itemid label"),
    "chartevents": Table(
        "hadm_id stay_id itemid charttime storetime value valuenum valueuom", "error stopped"
    ),
    "inputevents": Table(
        "hadm_id stay_id itemid starttime endtime amount amountuom rate rateuom "
        "ordercategoryname ordercategorydescription statusdescription"
    ),
    "inputevents_cv": Table(
        only_3="hadm_id stay_id itemid charttime amount amountuom rate rateuom linkorderid "
        "originalroute stopped"
    ),
    "outputevents": Table("hadm_id stay_id itemid charttime storetime value", "iserror"),
    "procedureevents": Table("hadm_id stay_id itemid starttime endtime statusdescription"),
}
_NAMES_IN_3 = {
    "inputevents": "inputevents_mv",
    "procedureevents": "procedureevents_mv",
    "stay_id": "icustay_id",
    "prescriptions.starttime": "startdate",
    "prescriptions.stoptime": "enddate",
}
_TYPES = {
    "TIMESTAMP": "dob admittime dischtime deathtime edregtime intime outtime chartdate charttime "
    "storetime starttime stoptime endtime",
    "INTEGER": "subject_id hadm_id stay_id itemid specimen_id linkorderid anchor_age anchor_year "
    "hospital_expire_flag error iserror",
    "DOUBLE": "valuenum amount rate doses_per_24_hrs outputevents.value",
}
_TYPE_OF = {column: kind for kind, columns in _TYPES.items() for column in columns.split()}


class Files:
    def __init__(self, source: Path, version: Version, tables: list[str]) -> None:
        """Finds all of these tables at once, so that none is missed after an hour's work."""
        if not source.is_dir():
            raise DataError(
                f"{source} is not a folder. Unpack {TITLES[version]} and give its folder."
            )
        self.version, found = version, _files_in(source)
        other = {3: "inputevents", 4: "inputevents_mv"}[version]
        if other in found and self._name("inputevents") not in found:
            raise DataError(
                f"{source} holds {TITLES[7 - version]}. Use `titra import mimic{7 - version}`."
            )
        names = {table: self._name(table) for table in tables if TABLES[table].columns(version)}
        if missing := [name for name in names.values() if name not in found]:
            holds = "the folders hosp and icu" if version == 4 else "ADMISSIONS.csv.gz"
            raise DataError(
                f"{source} lacks these tables of {TITLES[version]}: {', '.join(missing)}. "
                f"Give the folder that holds {holds}."
            )
        self.paths = {table: found[name] for table, name in names.items()}

    def check(self, work: Workspace) -> None:
        for table, path in self.paths.items():
            with reading(path):
                present = {row[0].lower() for row in work.rows(f"DESCRIBE FROM {_reader(path)}")}
            for column in TABLES[table].columns(self.version):
                if (name := self._name(column, table)) not in present:
                    raise DataError(
                        f"{path} has no column `{name}`, which {TITLES[self.version]} has. "
                        "Use the files as published."
                    )

    def load(self, work: Workspace, table: str, where: str = "true") -> None:
        """Read a file once, and keep the rows that meet the condition."""
        own = TABLES[table].columns(self.version)
        columns = ", ".join(
            f"{self._name(column, table) if column in own else 'NULL'}::"
            f"{_TYPE_OF.get(f'{table}.{column}', _TYPE_OF.get(column, 'VARCHAR'))} AS {column}"
            for column in " ".join(TABLES[table]).split()
        )
        if not own:
            work.db.execute(f"CREATE TABLE {table} AS SELECT {columns} WHERE false")
            return
        rows = f"SELECT {columns} FROM {_reader(self.paths[table])}"
        with reading(self.paths[table]):
            work.db.execute(f"CREATE TABLE {table} AS FROM ({rows}) WHERE {where}")

    def _name(self, name: str, table: str = "") -> str:
        if self.version == 4:
            return name
        return _NAMES_IN_3.get(f"{table}.{name}", _NAMES_IN_3.get(name, name))


def _files_in(source: Path) -> dict[str, Path]:
    folders = [source, *(path for path in source.iterdir() if path.name.lower() in _FOLDERS)]
    paths = [path for folder in folders if folder.is_dir() for path in sorted(folder.iterdir())]
    return {
        path.name.lower().removesuffix(ending): path
        for ending in reversed(_ENDINGS)
        for path in paths
        if path.name.lower().endswith(ending) and path.is_file()
    }


def _reader(path: Path) -> str:
    if path.suffix.lower() == ".parquet":
        return f"read_parquet({exactly(path)}, hive_partitioning = false)"
    compression = "gzip" if path.suffix.lower() == ".gz" else "none"
    return (
        f"read_csv({exactly(path)}, header = true, all_varchar = true, quote = '\"', "
        f"escape = '\"', compression = '{compression}', sample_size = 100, "
        "hive_partitioning = false)"
    )
