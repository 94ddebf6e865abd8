// Adds a deadline on the reader's own clock, where that differs from the course's.
for (const time of document.querySelectorAll("time[data-zone]")) {
  const on = (timeZone) =>
    new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short", timeZone });
  if (on(undefined) !== on(time.dataset.zone)) time.after(` (${on(undefined)} your time)`);
}
