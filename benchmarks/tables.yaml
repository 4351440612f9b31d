# The tables of docs/benchmarks.md and docs/papers.md: for each, its tasks with their seeds, and its rows with their recipes and flags.
# `paper` holds the published figures, in the order of the tasks.
recipes:
  tasks: {conll2003: 3}
  rows:
    "`balanced`": {run: balanced}
    "`accurate`": {run: accurate}
heads:
  tasks: {conll2003: 3, conll2000: 1, ptb-sample: 1, ud-ewt: 1}
  rows:
    CRF (linear): {run: local-crf/bert --head linear, skip: [ud-ewt]}
    CRF× (local): {run: local-crf/bert --head local, skip: [ptb-sample, ud-ewt]}
    CRF○ (nonlinear): {run: local-crf/bert --head nonlinear, skip: [ptb-sample, ud-ewt]}
    CRF⊗ (local-nonlinear): {run: local-crf/bert, paper: [93.82, 97.40, 97.24]}
    Concat: {run: local-crf/bert --head concat, skip: [ptb-sample, ud-ewt], paper: [93.10, 97.23]}
    Wide: {run: local-crf/bert --head wide, skip: [ptb-sample, ud-ewt], paper: [93.81, 97.39]}
lattices:
  tasks: {conll2003: 3}
  rows:
    bio: {run: local-crf/bert --head_width 128}
    bilou: {run: local-crf/bert --head_width 128 --scheme bilou}
    latent-sentence: {run: local-crf/bert --head_width 128 --scheme latent-sentence}
    latent-word: {run: local-crf/bert --head_width 128 --scheme latent-word}
vectors:
  tasks: {conll2003: 1, conll2000: 1}
  rows:
    CRF, vectors: {run: local-crf/vectors --head linear}
    CRF⊗, vectors: {run: local-crf/vectors, paper: [91.81, 96.12]}
    CRF, vectors and BiLSTM: {run: local-crf/vectors-bilstm --head linear}
    CRF⊗, vectors and BiLSTM: {run: local-crf/vectors-bilstm, paper: [91.34, 96.14]}
latent:
  tasks: {conll2003: 1, conll2000: 1, bc2gm: 1, cora: 1, ptb-sample: 1}
  rows:
    CRF-BIO: {run: latent-crf/crf-bio, paper: [83.84, 90.01, 87.18, 79.24, 94.68]}
    CRF-BILOU: {run: latent-crf/crf-bilou, paper: [84.09, 89.96, 87.46, 79.75, 94.35]}
    LSTM-CRF: {run: latent-crf/lstm-crf, paper: [90.79, 91.55, 89.90, 80.47, 95.73]}
    LVCRF-I: {run: latent-crf/lvcrf-i, paper: [84.46, 90.17, 88.01, 79.81, 94.86]}
    LVCRF-II: {run: latent-crf/lvcrf-ii, paper: [84.59, 90.24, 88.06, 80.02, 94.95]}
    SA-CRFLV-I: {run: latent-crf/sa-crflv-i, paper: [91.88, 92.44, 90.95, 80.76, 96.25]}
    SA-CRFLV-II: {run: latent-crf/sa-crflv-ii, paper: [92.09, 92.66, 91.24, 80.79, 96.28]}
causes:
  tasks: {conll2003: 1}
  rows:
    Document context: {run: local-crf/bert --context document}
    The paper's optimiser: {run: local-crf/bert local-crf/sgd --max_steps 3000}
