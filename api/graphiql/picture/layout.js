/** The graph with a frame for each box and a route for each arrow. A worker does it, so the page never stalls. */
export function layOut(graph, signal) {
  signal.throwIfAborted();
  const worker = new Worker(new URL("layout.worker.js", import.meta.url), { type: "module" });
  return new Promise((resolve, reject) => {
    worker.onmessage = ({ data }) => resolve(data);
    worker.onerror = () => reject(new Error("The graph could not be laid out. Try a smaller depth or maxNodes."));
    signal.addEventListener("abort", () => reject(signal.reason));
    worker.postMessage(graph);
  }).finally(() => worker.terminate());
}
