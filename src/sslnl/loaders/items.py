"""Items: the one table of what goes through a model. Phones, words, snippets and utterances are all items.

| column | holds |
|---|---|
| `recording`, `path`, `audio` | the recording's name in its set or corpus, its file, and a digest of its bytes |
| `channel` | from 1; 0 is the mean of all |
| `start_time`, `end_time` | seconds |
| `recording_seconds` | the whole recording's length |

Speakers, splits and labels of any type are further columns, which the model never sees.
"""

from collections.abc import Collection

import pandas as pd

from sslnl.loaders.eval_set import EvalSet


def token_items(eval_set: EvalSet, tables: Collection[str]) -> pd.DataFrame:
    """Every token of the recordings that these tables use, since one forward pass serves them all."""
    tokens = eval_set.tokens
    is_used = tokens["table"].isin(tables).groupby([tokens["audio_filepath"], tokens["channel"]]).transform("any")
    recordings = [eval_set.recordings[name] for name in tokens["audio_filepath"][is_used]]
    return tokens[is_used].assign(
        recording=tokens["audio_filepath"][is_used],
        path=[recording.path for recording in recordings],
        audio=[recording.digest for recording in recordings],
        recording_seconds=[recording.seconds for recording in recordings],
    )
