/* Asks the stream what is new, again and again. view.py has the answers.
 *
 *   watchStream({
 *     nextRow,      () => the first row of pings that the page lacks
 *     onFiles,      (files) => ...: more of them, each with a higher `serial` than those before
 *     onContacts,   (contacts) => ...: likewise. One whose `line` has come before replaces it.
 *     onState,      (state) => ...: all else, after those two. It may be async.
 *     onSilence,    () => ...: the stream does not answer
 *   });
 */

async function ask(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(5000) });
  return response.json();
}

async function watchStream({ nextRow, onFiles, onContacts, onState, onSilence }) {
  const PAUSE = 500; // ms between questions, each of which costs the stream a millisecond or two
  const LONG_PAUSE = 1500; // while it works through files faster than anyone can look
  const serials = { files: 0, contacts: 0 };
  let last = null;

  async function catchUp(kind, newest, take) {
    while (serials[kind] < newest) {
      const items = await ask(`${kind}/${serials[kind]}`);
      if (!items.length) return;
      serials[kind] = items.at(-1).serial;
      take(items);
    }
  }

  for (;;) {
    let pause = PAUSE;
    try {
      const state = await ask(`state/${nextRow()}`);
      // Another run may have another log, so nothing of this one's is kept.
      if (last && state.run !== last.run) return location.reload();
      const isRushing = last && (state.waterfall.end > last.waterfall.end + 200 || state.serials.files > serials.files + 2);
      if (isRushing) pause = LONG_PAUSE;
      last = state;
      await catchUp("files", state.serials.files, onFiles);
      await catchUp("contacts", state.serials.contacts, onContacts);
      await onState(state);
    } catch (error) {
      console.warn(error);
      onSilence();
    }
    await new Promise(resolve => setTimeout(resolve, pause));
  }
}

