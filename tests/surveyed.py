"""Built-in tasks as they are once they have surveyed a data set."""

import sfumato


def classifying(*sizes):
    """For classes with these numbers of training images."""
    facts = {"labels": [str(number) for number in range(len(sizes))], "class_sizes": sizes}
    return sfumato.default_engine().create("task", "classify").knowing(facts)


def segmenting(*labels):
    return sfumato.default_engine().create("task", "segment").knowing({"labels": labels})
