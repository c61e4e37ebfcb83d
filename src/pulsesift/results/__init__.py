"""Tables and plots."""

from pulsesift.results.plot_cache import choose_plot_cache

choose_plot_cache()
