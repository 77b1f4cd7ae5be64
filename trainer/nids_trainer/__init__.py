"""Trains, scores and exports the detector's models.

    files    -> Dataset   tables/ (CSV data sets), traffic/ (Zeek logs)
    Dataset  -> run       fit: members (trees, KNN, network), stacking, stage 2
    run      -> bundle    export: ONNX graphs, checked against the trained models
    bundle   -> scores    evaluate

A Recipe says which parts to use and how large; each paper is one. Readers, features and
windows come from nids_plugin. Only neural/ imports TensorFlow.
"""
