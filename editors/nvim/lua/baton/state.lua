-- What the windows show. Whoever changes it calls `status.refresh`.

---@class baton.State
---@field id? string The session on show.
---@field before? integer Where the page of earlier messages ends, if there is one.
---@field session {state?: string, title?: string, model?: string, queued?: string[], readOnly?: boolean}
---@field usage? {used: integer, threshold: integer, label: string, breakdown: {name: string, tokens: integer}[]}
---@field progress table<string|integer, string> The text of each running job, by its token.
---@field question? {toolCall: table, options: table[], reply: fun(result: table)} It waits for approval.
---@field attachments {path: string, text?: string, startLine?: integer, endLine?: integer}[] For the next prompt.
local state = { session = {}, progress = {}, attachments = {} }

return state
