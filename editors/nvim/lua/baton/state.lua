-- What the windows show. Whoever changes it calls `chat.refresh`.

---@class baton.Attachment Something that goes with the next prompt. It has one field besides `label`.
---@field label string
---@field file? {path: string, text?: string, startLine?: integer, endLine?: integer}
---@field image? string In base64.
---@field rewords? integer[] The earlier prompt that it belongs to, and its place there.

---@class baton.State
---@field id? string The session on show.
---@field before? integer Where the page of earlier messages ends, if there is one.
---@field session baton.SessionState
---@field usage? baton.Usage
---@field progress table<string|integer, string> The text of each running job, by its token.
---@field side_jobs string[] The tokens of work that is no part of the session on show, oldest first.
---@field question? baton.Question It waits for approval.
---@field offers baton.Action[] The buttons that the number keys press.
---@field offered? number When they appeared.
---@field rewind? integer The entry of the newest rewind.
---@field attachments baton.Attachment[]
local state = { session = {}, progress = {}, side_jobs = {}, offers = {}, attachments = {} }

---@return boolean
function state.is_busy()
	return (state.session.state or "idle") ~= "idle"
end

---Whether the session waits for a quota.
---@return boolean
function state.is_paused()
	return (state.session.paused or "") ~= ""
end

---Whether the session has neither a hosted agent nor a model.
---@return boolean
function state.nobody_answers()
	return state.session.model == "" and state.session.agent == ""
end

return state
