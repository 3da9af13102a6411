"""From a run to a bundle: graphs, quantisation, vocabulary screening and the parity check."""
