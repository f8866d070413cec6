"""Print Nkululeko's UA with an SVM, leaving one speaker out: `nkululeko_svm.py EMODB_FOLDER FEATURES`."""

import os
import sys
import tempfile
from pathlib import Path

from nkululeko.nkululeko import doit

files = sorted(Path(sys.argv[1]).rglob("*.wav"))
speakers, emotions = sorted({file.name[:2] for file in files}), sorted({file.name[5] for file in files})
rows = "".join(f"{file},s{file.name[:2]},{file.name[5]}\n" for file in files)
os.chdir(tempfile.mkdtemp(dir="."))  # or it would find the features of an earlier run
Path("emodb.csv").write_text(f"file,speaker,emotion\n{rows}")
# It must not save the experiment, which fails to pickle on Python 3.14.
Path("peer.ini").write_text(f"""
[EXP]
root = ./
name = peer
save = False
[DATA]
databases = ['emodb']
emodb = ./emodb.csv
emodb.type = csv
emodb.absolute_path = True
emodb.split_strategy = speaker_split
target = emotion
labels = {emotions}
[FEATS]
type = ['{sys.argv[2]}']
scale = standard
[MODEL]
type = svm
logo = {len(speakers)}
""")
print(doit("peer.ini")[0])
