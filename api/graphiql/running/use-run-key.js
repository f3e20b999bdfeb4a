import { useGraphiQLActions } from "@graphiql/react";
import { useEffect } from "react";

/** GraphiQL binds Ctrl+Enter only inside its editors. This makes it work on the rest of the page. */
export function useRunKey() {
  const { run } = useGraphiQLActions();
  useEffect(() => {
    function onKeyDown(event) {
      const isRunKey = event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.repeat;
      if (!isRunKey || event.target.closest(".monaco-editor, [role=dialog]")) return;
      // A button that has the focus must not act on it too.
      event.preventDefault();
      event.stopPropagation();
      run();
    }
    addEventListener("keydown", onKeyDown, true);
    return () => removeEventListener("keydown", onKeyDown, true);
  }, []);
}
