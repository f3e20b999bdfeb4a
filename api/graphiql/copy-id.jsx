import { useState } from "react";

export function CopyId({ id }) {
  const [isCopied, setCopied] = useState(false);
  async function copy() {
    try {
      await navigator.clipboard.writeText(id);
      setCopied(true);
    } catch {
      // Over plain HTTP, other than from localhost, a page has no clipboard.
      prompt("Its id", id);
    }
  }
  return (
    <button className="link copy-id" title={id} onClick={copy} onBlur={() => setCopied(false)}>
      {isCopied ? "Copied" : "Copy id"}
    </button>
  );
}
