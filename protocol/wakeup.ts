/** The pause of a polling loop, which news cuts short. News during the work is not lost. */
export class Wakeup {
  private rung = false;
  private wake: (() => void) | undefined;

  ring(): void {
    this.rung = true;
    this.wake?.();
  }

  async sleep(ms: number): Promise<void> {
    if (!this.rung) {
      let timer: NodeJS.Timeout | undefined;
      await new Promise<void>((resolve) => {
        this.wake = resolve;
        timer = setTimeout(resolve, ms);
      });
      clearTimeout(timer);
    }
    // Lets sockets be read, which a loop that is rung without pause would starve.
    await new Promise((resolve) => setImmediate(resolve));
    this.wake = undefined;
    this.rung = false;
  }
}
