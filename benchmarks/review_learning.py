"""Do decisions that are learned one by one leave as good a model as a training on them all?

The simulated user accepts each document's true tags, and rejects the other suggestions. Everything
comes from the training files.
"""

import argparse
import logging
import random
import tempfile
import time
from pathlib import Path

from datasets import DEFAULT_DATA, load

from wsabie_text import Wsabie
from wsabie_text.review.learner import Learner
from wsabie_text.review.store import Decision

START, HELD_OUT, SUGGESTIONS = 50, 2000, 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=["cooking", "banking77"])
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA)
    parser.add_argument("--decisions", type=int, default=2000)
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    for name in given.sets:
        documents = list(dict(load(name, given.data).train).items())
        random.Random(1).shuffle(documents)
        held_out, known = documents[:HELD_OUT], documents[HELD_OUT:][: START + given.decisions]
        with tempfile.TemporaryDirectory() as folder:
            Wsabie(known[:START], language="english", workers=1).save(path := f"{folder}/model")
            learner, started = Learner(path), time.process_time()
            models = {"before": learner.model}
            for text, tags in known[START:]:
                offered = [label for label, _ in learner.model.predict(text, SUGGESTIONS)]
                wrong = [label for label in offered if label not in tags]
                last = learner.store.decide(Decision(text, tags, wrong))
                learner.learn()
            each = (time.process_time() - started) / given.decisions
            models["one by one"], started = learner.model, time.process_time()
            learner.undo(last)
            learner.learn()
            models["after an undo"], undoing = learner.model, time.process_time() - started
            learner.store.close()
        models["trained at once"] = Wsabie(known, language="english", workers=1)
        print(f"{name}: {each:.2f} CPU seconds a decision, and {undoing:.1f} for the undo")
        for how, model in models.items():
            found = model.evaluate(held_out)
            print(f"  {how:16} P@1 {100 * found['p@1']:.1f}  F1 {100 * found['micro_f1']:.1f}")


if __name__ == "__main__":
    main()
