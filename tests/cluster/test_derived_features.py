"""A cluster derives the features that one machine does, and fits the same rules to them."""

import numpy as np
import pytest
from cluster_support import assert_same
from feature_models import sales


def priced_sales(rows, seed, classes):
    frame = sales(rows, seed)
    y = (
        frame["y"]
        + 3 * (frame["sold"].dt.day_of_week > 4)
        - 2 * frame["memo"].str.contains("refund")
    )
    return frame.assign(y=np.digitize(y, [-1, 1]).astype(str) if classes else y)


@pytest.mark.parametrize(("classes", "options"), [(0, {}), (3, {"method": "tables"})])
def test_the_folder_is_that_of_one_machine(client, classes, options):
    task = "classification" if classes else "regression"
    validation = priced_sales(100, 1, classes) if classes else None
    model = assert_same(priced_sales(600, 0, classes), task=task, validation=validation, **options)
    assert {"weekday of sold", "words of memo"} <= {each.name for each in model.schema.derived}
