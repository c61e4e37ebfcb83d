"""What a run leaves behind: the store, tables, plots and exports."""

from pulsesift.results.plot_cache import choose_plot_cache

choose_plot_cache()
