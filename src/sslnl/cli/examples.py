"""The example that ends each command's help. Later ones use what earlier ones wrote."""

EXAMPLES = {
    "align": "my-corpus --local --language nl -o aligned",
    "build": "aligned -o my-set",
    "score": "facebook/wav2vec2-base-960h mfcc --data my-set -o out",
    "extract": "openai/whisper-tiny --data my-set --layers T4 --pooling none -o frames",
    "abx": "facebook/wav2vec2-base-960h --data aligned --context any -o out",
    "units": "facebook/wav2vec2-base-960h --data aligned --k 100 -o out",
    "probe": "facebook/wav2vec2-base-960h --data my-set --tokens phone --target voicing -o out",
    "similarity": "facebook/wav2vec2-base-960h openai/whisper-tiny --data my-set -o out",
    "finetune": "facebook/wav2vec2-base-960h --data transcribed -o tuned",
    "wer": "tuned --data transcribed -o out",
    "report": "out --measures phone_abx --width column -o paper",
    "reproduce": "ssl-nl --dry-run -o ssl-nl",
    "export": "--data my-set -o hub",
    "fairseq-env": "env",
    "manifest": "mls_dutch -o run",
    "convert": "checkpoint_best.pt -o model",
    "card": "model --metadata about.yaml",
    "release": "model --hub my-lab/my-model --zenodo --dry-run",
    "cite": "out",
    "cache": "--clear vectors",
}


def epilog(command: str) -> str:
    """The backspace keeps click from wrapping it."""
    return f"\b\nExample:\n  sslnl {command} {EXAMPLES[command]}"
