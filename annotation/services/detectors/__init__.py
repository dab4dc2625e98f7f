"""Part detectors on the site: the same images, workers, money and jobs as the labels."""
