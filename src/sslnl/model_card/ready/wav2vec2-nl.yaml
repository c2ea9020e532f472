# Facts from de Heer Kloots et al. (Interspeech 2025). The paper does not state the licence.
title: Wav2Vec2-NL
abstract: A wav2vec 2.0 base model that was pre-trained on Dutch speech alone.
authors:
  - de Heer Kloots, Marianne
  - Mohebbi, Hosein
  - Pouw, Charlotte
  - Shen, Gaofei
  - Zuidema, Willem
  - Bentum, Martijn
doi: 10.5281/zenodo.15550628
url: https://huggingface.co/amsterdamNLP/Wav2Vec2-NL
language: nl
published:
  - "Pre-training data: 831 hours, of which 537 from CGN, 211 from MLS and 83 from Common Voice, in pieces of 2 to 20 s."
  - "Pre-training: 100,000 updates in fairseq, on four A100 GPUs of 40 GB."
  - "WER in % after fine-tuning on 78 hours of CGN's read speech: CGN-o 10.4, IFADV 65.6, MLS 15.4, Common Voice 21.0, N-Best 25.2."
