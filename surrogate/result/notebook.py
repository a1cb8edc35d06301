"""How a result shows itself in a notebook."""

from jinja2 import Environment, StrictUndefined

from surrogate.analysis import verdict
from surrogate.analysis.statistics import Statistics
from surrogate.result.overview import Overview

MOST_OUTPUTS = 6
MOST_INPUTS = 8

# Text colours are inherited, for dark themes. The classes keep a "$" in a name from MathJax.
_TEMPLATE = """\
<div class="tex2jax_ignore mathjax_ignore" style="max-width:54em">
{% for statistics in outputs %}
<p><b>{{ verdict.how_good(statistics) }}</b><br>{{ verdict.what_matters(statistics) }}</p>
{% if not statistics.response.output.constant %}
<table>
<tr><th>input</th><th>first-order</th><th>total</th><th></th></tr>
{% for name, first, total in statistics.leading(most_inputs) %}
<tr><td>{{ name }}</td><td>{{ "%.3f" % first }}</td><td>{{ "%.3f" % total }}</td>
<td style="width:12em">
<div style="background:#4c86c6;height:.8em;width:{{ "%.1f" % (100 * total) }}%"></div></td></tr>
{% endfor %}
</table>
{% endif %}
{% endfor %}
<pre style="white-space:pre-wrap">{{ overview }}</pre>
</div>
"""


def as_html(overview: Overview, outputs: list[Statistics]) -> str:
    """The verdict and leading indices of the first outputs, above the printed summary."""
    template = Environment(autoescape=True, undefined=StrictUndefined).from_string(_TEMPLATE)
    return template.render(
        overview=overview, outputs=outputs[:MOST_OUTPUTS], verdict=verdict, most_inputs=MOST_INPUTS
    )
