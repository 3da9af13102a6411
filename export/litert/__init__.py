"""From a torch module to a LiteRT graph whose sizes may vary."""
