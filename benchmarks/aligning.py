"""`sslnl align --local` beside PocketSphinx, on English speech with transcripts.

    python benchmarks/aligning.py SET PYTHON

SET has a metadata.csv with the columns file_name, speaker_id and text, and audio at 16 kHz. PYTHON is one that has
pocketsphinx and soundfile. Both are whole processes on all cores; sslnl's time includes its training and writing.
"""

import os
import subprocess
import sys
import tempfile
import time

WITH_POCKETSPHINX = """
import csv, sys, soundfile
from pocketsphinx import Decoder
folder, part, parts = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
decoder, failed = Decoder(samprate=16000, lm=None, bestpath=False, loglevel="FATAL"), 0
for row in list(csv.DictReader(open(f"{folder}/metadata.csv")))[part::parts]:
    samples = soundfile.read(f"{folder}/{row['file_name']}", dtype="int16")[0].tobytes()
    try:
        decoder.set_align_text(" ".join(word for word in row["text"].split() if decoder.lookup_word(word)))
        for then in (decoder.set_alignment, decoder.get_alignment):  # words, and then phones
            decoder.start_utt()
            decoder.process_raw(samples, full_utt=True)
            decoder.end_utt()
            then()
    except RuntimeError:
        failed += 1
print(f"PocketSphinx failed on {failed} recordings of part {part + 1}")
"""


def seconds(*commands):
    start = time.perf_counter()
    statuses = [process.wait() for process in list(map(subprocess.Popen, commands))]
    if any(statuses):
        sys.exit(1)
    return time.perf_counter() - start


if __name__ == "__main__":
    data, python, cores = sys.argv[1], sys.argv[2], os.process_cpu_count()
    with tempfile.TemporaryDirectory() as out:
        ours = seconds([sys.executable, "-m", "sslnl", "align", data, "--local", "--language", "en", "-o", out])
    theirs = seconds(*([python, "-c", WITH_POCKETSPHINX, data, str(part), str(cores)] for part in range(cores)))
    print(f"PocketSphinx {theirs:.1f} s, sslnl {ours:.1f} s: {theirs / ours:.1f}x")
