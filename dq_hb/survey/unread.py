"""Files that lie in a source's folders and look like data, but that nothing reads."""

import operator
from itertools import product
from pathlib import Path, PurePosixPath

from dq_hb.reading.files import SUFFIXES
from dq_hb.survey.definition import Survey
from dq_hb.survey.paths import expand, locate, split_path
from dq_hb.survey.source import HIDDEN_PREFIXES, Source
from dq_hb.survey.templates import as_glob

# Without .txt and .dat, which are mostly notes. They count where the source's files end so.
_TABLE_SUFFIXES = set(SUFFIXES) - {".txt", ".dat"}


def unread_files(survey: Survey, source: Source) -> list[Path]:
    """The tables in the source's folders that are none of the survey's files."""
    if not source.path:
        return []
    root, parts = split_path(source.path, survey.folder)
    suffixes = set(_TABLE_SUFFIXES)
    if source_suffix := PurePosixPath(parts[-1]).suffix:
        suffixes.add(source_suffix.lower())
    store = locate(survey.store, survey.folder)
    tables = set()
    for depth in range(len(parts)):
        for path in root.glob(as_glob("/".join([*parts[:depth], "*"]))):
            parts_below_root = path.parts[-(depth + 1) :]
            is_hidden = any(part.startswith(HIDDEN_PREFIXES) for part in parts_below_root)
            is_in_store = depth > 0 and store in path.parents[:depth]
            if path.suffix.lower() in suffixes and not (is_hidden or is_in_store):
                tables.add(path)
    return sorted(path for path in tables - _files_in_use(survey) if path.is_file())


def _files_in_use(survey: Survey) -> set[Path]:
    files: set[Path] = set()
    for source in (survey.source, survey.final_source):
        if source and source.path:
            for path in _for_each_part(source.path, survey):
                files.update(source.replace(path=path).files(survey.folder, survey.calendar))
    for template in [*survey.suites, survey.id_map, survey.frame]:
        for path in _for_each_part(template, survey) if template else ():
            root, parts = split_path(path, survey.folder)
            files.update(root.glob(as_glob("/".join(parts))))
    return files


def _for_each_part(path: str, survey: Survey) -> set[str]:
    """One part's path, and what it may be for other parts with files in the same folders."""
    if not survey.part:
        return {path}
    _, below_root = split_path(path, survey.folder)
    tail = "/".join(below_root)
    head = expand(path).removesuffix(tail)
    first, *pieces = tail.split(survey.part)
    paths = {path}
    # The part's name may also be in the path by chance, as s is in sales_s.csv.
    for other in survey.part_names:
        for names in product([survey.part, other], repeat=len(pieces)):
            paths.add(head + first + "".join(map(operator.add, names, pieces)))
    return paths
