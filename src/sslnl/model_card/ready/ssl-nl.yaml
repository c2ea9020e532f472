# Facts from de Heer Kloots et al. (Interspeech 2025). The paper does not state the licence.
title: SSL-NL
abstract: Phone and word tokens in read and conversational Dutch, for measuring what speech models encode.
authors:
  - de Heer Kloots, Marianne
  - Mohebbi, Hosein
  - Pouw, Charlotte
  - Shen, Gaofei
  - Zuidema, Willem
  - Bentum, Martijn
doi: 10.5281/zenodo.15548947
language: nl
published:
  - "Its speech is from the audiobooks of MLS and the dialogues of IFADV, and it covers 37 phones."
