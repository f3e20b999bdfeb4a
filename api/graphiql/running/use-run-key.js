import { useGraphiQL, useGraphiQLActions } from "@graphiql/react";
import { useEffect } from "react";
import { holdsOnlyQueries } from "./operations.js";

/**
 * GraphiQL binds Ctrl+Enter only inside its editors. On the rest of the page, this makes it run a query. There the key
 * may be meant for something else, such as a search, so it saves nothing and stops nothing.
 */
export function useRunKey() {
  const { run } = useGraphiQLActions();
  const editor = useGraphiQL((state) => state.queryEditor);
  const isUnderWay = useGraphiQL((state) => Boolean(state.subscription));
  useEffect(() => {
    function onKeyDown(event) {
      const isRunKey = event.key === "Enter" && (event.ctrlKey || event.metaKey);
      if (!isRunKey || event.target.closest(".monaco-editor, [role=dialog]")) return;
      // A button that has the focus must not act on it too.
      event.preventDefault();
      event.stopPropagation();
      if (event.repeat || !editor) return;
      const isOnRunButton = event.target.closest(".graphiql-execute-button");
      if (isOnRunButton || (!isUnderWay && holdsOnlyQueries(editor.getValue()))) run();
    }
    addEventListener("keydown", onKeyDown, true);
    return () => removeEventListener("keydown", onKeyDown, true);
  }, [editor, isUnderWay]);
}
