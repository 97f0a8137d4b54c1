"""Compares the text of PDFs with what pdftotext reads in them.

Usage: compare_pdf.py 'COMMAND {}' FILE...

COMMAND prints the text of the file {}, plain or as the JSON of `baton --read-document < {}`. For each file it gives
the share of pdftotext's words that COMMAND also has, and the same for pairs of neighbouring words, which tests order.
"""

from __future__ import annotations

import json
import re
import shlex
import subprocess
import sys
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable
from itertools import pairwise
from statistics import mean


def words_from(command: str, file: str) -> list[str]:
    run = subprocess.run(command.replace("{}", shlex.quote(file)), shell=True, capture_output=True, check=False)
    text = run.stdout.decode(errors="replace")
    if text.startswith('{"text":'):
        text = json.loads(text)["text"]
    # pdftotext joins a word that a hyphen splits at the end of a line.
    text = re.sub(r"-[ \t]*\n\s*", "", text)
    return re.findall(r"\w+", unicodedata.normalize("NFKC", text))


def share(wanted: Iterable[Hashable], found: Iterable[Hashable]) -> float:
    counts = Counter(wanted)
    return (counts & Counter(found)).total() / counts.total()


def main(command: str, files: list[str]) -> None:
    scores = []
    for file in files:
        wanted = words_from("pdftotext {} -", file)
        if len(wanted) < 10:
            continue
        found = words_from(command, file)
        scores.append((share(wanted, found), share(pairwise(wanted), pairwise(found))))
        print(f"{scores[-1][0]:7.1%} {scores[-1][1]:7.1%}  {file}")
    if not scores:
        sys.exit("pdftotext found under ten words in each of these files.")
    words, pairs = zip(*scores, strict=True)
    print(f"{mean(words):7.1%} {mean(pairs):7.1%}  mean of {len(scores)} files; the worst has {min(words):.1%}")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2:])
