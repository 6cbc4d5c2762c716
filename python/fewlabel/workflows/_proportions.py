"""Label a table's rows from the class proportions of their groups."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

from fewlabel.columns import ColumnEncoder
from fewlabel.proportions import NO_BAG, ProportionClassifier, read_bags
from fewlabel.tables import RESULTS, Records, columns_like, read_table, split_lists
from fewlabel.workflows._features import FeatureColumns
from fewlabel.workflows._guard import check_paths
from fewlabel.workflows._options import ProportionOptions
from fewlabel.workflows._outcome import Outcome
from fewlabel.workflows._output import Output, class_cells
from fewlabel.workflows._predictions import Predictions
from fewlabel.workflows._proportion_table import read_proportions
from fewlabel.workflows._target import Target, model_labels, read_target_among


def label_by_proportions(options: ProportionOptions) -> Outcome:
    written, reading = {"output": options.output, "model": options.model}, options.reading
    check_paths({"table": options.table, "proportions": options.proportions}, written, options.overwrite)
    learner = options.make_learner(ProportionClassifier)
    table = read_table(options.table, [options.bag], reading)
    bag = table.find(options.bag)
    name = None if options.target is None else table.find(options.target)
    records = Records.of(table)
    output = Output.plan(records, options, name or "class", RESULTS[:2], options.proportions)
    key, plainly = bag if reading.has_header else None, replace(reading, has_header=True, sheet=None)
    listed = split_lists(options.ignore, names := table.names)
    stated = read_proportions(options.proportions, key, options.sample_size, listed, plainly)
    ignored = [table.find(each) for each in listed if each not in stated.ignored or columns_like(each, names)]
    features = FeatureColumns.to_learn(records, {bag, name or bag, *ignored}, options)
    bags, classes = stated.find_bags(records, bag), stated.values.columns.tolist()
    given = read_target_among(records, name, classes, options.unlabeled) if name else np.full(len(bags), -1)
    known = read_bags(bags, stated.values, len(bags), stated.sample_sizes)

    encoder, target, labels = ColumnEncoder(), Target(classes, given, []), model_labels(classes)
    points = encoder.fit_transform(features.frame, np.where(known.of_row == NO_BAG, given, 0))
    proportions = stated.values.set_axis(labels, axis="columns")
    learner.fit(points, target.y, bags=bags, proportions=proportions, sample_sizes=stated.sample_sizes)
    probabilities = learner.label_distributions_[:, pd.Index(learner.classes_).get_indexer(labels)]
    predictions = Predictions.of(given, probabilities, pd.Index(labels).get_indexer(learner.transduction_))
    notes = output.write(features, *predictions.columns(class_cells(classes, options.output)))
    output.save_model(model := make_pipeline(encoder, learner), classes)

    notes.append(f"The proportions were read as {known.reading}.")
    if sampled := known.sampled.sum():
        notes.append(f"Those of {sampled:,} bags come from samples, so labels need not match them.")
    if unused := len(stated.values) - len(known.counts):
        notes.append(f"Bags that have proportions but no row: {unused:,}.")
    return output.outcome(
        notes + stated.notes,
        written,
        labeled=target.labeled,
        bags=len(known.counts),
        bagged=int(np.sum(known.of_row != NO_BAG)),
        model=model,
        columns=encoder.columns_ | features.set_aside,
        totals=predictions.totals(classes),
    )
