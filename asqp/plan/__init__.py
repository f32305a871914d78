"""From a sweep file to cells, runs, their keys and the tasks that compute them."""
