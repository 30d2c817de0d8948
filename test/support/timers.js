/**
 * Runs in a page or a worker, where `self.timers` then has the delay of each timer that is running, by its id.
 * Code that has no timer does nothing by itself, which a test can see without waiting.
 */
export function watchTimers() {
  const { setTimeout, setInterval, clearTimeout } = self;
  self.timers = new Map();
  const watch =
    (set, repeats) =>
    (run, ms, ...args) => {
      const id = set(() => {
        if (!repeats) self.timers.delete(id);
        run(...args);
      }, ms);
      self.timers.set(id, ms);
      return id;
    };
  self.setTimeout = watch(setTimeout, false);
  self.setInterval = watch(setInterval, true);
  self.clearTimeout = self.clearInterval = (id) => {
    self.timers.delete(id);
    clearTimeout(id);
  };
}
