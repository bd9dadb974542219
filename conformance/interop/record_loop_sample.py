"""Write tests/sequences/paddle_dynamic_rnn, a saved model with a loop. Run it with Paddle 1.8.5."""

import os

from record_samples import ROOT, drop_call_stacks
from sequence_forms import dynamic_rnn, save_model

if __name__ == "__main__":
    folder = os.path.join(ROOT, "tests", "sequences", "paddle_dynamic_rnn")
    save_model(dynamic_rnn, folder)
    drop_call_stacks(os.path.join(folder, "model"))
